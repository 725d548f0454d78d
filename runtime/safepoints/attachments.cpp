#include "runtime/safepoints/attachments.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "runtime/safepoints/traps.hpp"

namespace tessera::runtime {
namespace {

struct Attachment {
  std::uint64_t runtime;  ///< `thread` dangles once this is no longer open.
  MutatorThread* thread;
  bool handles_traps;
};

struct Attachments : os::Metadata, os::Vector<Attachment> {};

[[gnu::tls_model("initial-exec")]] constinit thread_local Attachments* own = nullptr;

void on_thread_exit(void* attachments);

/// Its lock is never held while waiting for a safepoint.
struct OpenHeaps : os::Metadata {
  OpenHeaps() {
    if (const int error = ::pthread_key_create(&exit_hook, on_thread_exit); error != 0) {
      os::throw_error("tessera: pthread_key_create", error);
    }
  }

  static OpenHeaps& get() {
    static auto* const heaps = new OpenHeaps;  // Threads may exit after static destructors run.
    return *heaps;
  }

  void forget_closed(Attachments& attachments) const {
    std::erase_if(attachments, [&](const Attachment& each) {
      return std::ranges::find(ids, each.runtime) == ids.end();
    });
  }

  std::mutex mutex;
  os::Vector<std::uint64_t> ids;
  pthread_key_t exit_hook{};
};

void on_thread_exit(void* attachments) {
  const std::unique_ptr<Attachments> ending(static_cast<Attachments*>(attachments));
  own = nullptr;
  OpenHeaps& heaps = OpenHeaps::get();
  const std::scoped_lock lock(heaps.mutex);
  heaps.forget_closed(*ending);
  for (const Attachment& attachment : *ending) {
    // The thread may be leaving with a Mutator that it never destroyed.
    MutatorThread& thread = *attachment.thread;
    Safepoints& safepoints = thread.runtime->safepoints;
    if (&thread == MutatorThread::current()) {
      thread.locals_top = thread.locals().data();
      safepoints.become_safe(thread);
    }
    thread.scopes = 0;
    safepoints.detach(thread);
  }
}

Attachment* find(const Runtime& runtime) {
  if (own == nullptr) return nullptr;
  const auto found = std::ranges::find(*own, runtime.id, &Attachment::runtime);
  return found != own->end() ? &*found : nullptr;
}

Attachment& attach(Runtime& runtime) {
  OpenHeaps& heaps = OpenHeaps::get();
  if (own == nullptr) {
    auto fresh = std::make_unique<Attachments>();
    if (const int error = ::pthread_setspecific(heaps.exit_hook, fresh.get()); error != 0) {
      os::throw_error("tessera: pthread_setspecific", error);
    }
    own = fresh.release();
  }
  if (!own->empty()) {
    const std::scoped_lock lock(heaps.mutex);
    heaps.forget_closed(*own);
  }
  own->reserve(own->size() + 1);
  return own->emplace_back(Attachment{runtime.id, &runtime.safepoints.attach(), false});
}

void detach(MutatorThread& thread) {
  std::erase_if(*own, [&](const Attachment& each) { return each.runtime == thread.runtime->id; });
  thread.runtime->safepoints.detach(thread);
}

/// Relaxed, and not a read-modify-write: only the thread itself changes the count.
void add_scopes(MutatorThread& thread, std::ptrdiff_t change) {
  thread.scopes.store(
      thread.scopes.load(std::memory_order_relaxed) + static_cast<std::size_t>(change),
      std::memory_order_relaxed);
}

}  // namespace

void open_to_threads(Runtime& runtime) {
  OpenHeaps& heaps = OpenHeaps::get();
  const std::scoped_lock lock(heaps.mutex);
  heaps.ids.push_back(runtime.id);
}

void close_to_threads(Runtime& runtime) noexcept {
  OpenHeaps& heaps = OpenHeaps::get();
  const std::scoped_lock lock(heaps.mutex);
  std::erase(heaps.ids, runtime.id);
  if (own != nullptr) heaps.forget_closed(*own);
  for (const MutatorThread* thread : runtime.safepoints.threads()) {
    if (thread->scopes != 0) os::fatal("a Heap was destroyed while a Mutator was using it");
  }
}

}  // namespace tessera::runtime

namespace tessera::inline v1::abi {

using runtime::MutatorThread;

Entry enter(Heap& heap, Stay stay, bool polls_page) {
  using namespace runtime;
  Runtime& runtime = Runtime::of(heap);
  MutatorThread* const previous = MutatorThread::current();
  const bool switches = previous == nullptr || previous->runtime != &runtime;
  if (switches && previous != nullptr) previous->runtime->safepoints.become_safe(*previous);

  Attachment* attachment = find(runtime);
  try {
    const bool needs_traps = polls_page || runtime.options.verify == Verify::stress;
    if (needs_traps && (attachment == nullptr || !attachment->handles_traps)) handle_traps();
    if (attachment == nullptr) attachment = &attach(runtime);
    if (needs_traps && !std::exchange(attachment->handles_traps, true)) {
      runtime.safepoints.use_polling_pages(*attachment->thread);
    }
  } catch (...) {
    if (switches && previous != nullptr) previous->runtime->safepoints.become_running(*previous);
    throw;
  }

  MutatorThread& thread = *attachment->thread;
  thread.stays_attached |= stay == Stay::attached;
  add_scopes(thread, 1);
  if (switches) runtime.safepoints.become_running(thread);
  return {&thread, previous};
}

void leave(Entry entry) noexcept {
  MutatorThread& thread = MutatorThread::of(*entry.block);
  if (&thread != MutatorThread::current()) {
    os::fatal("a Mutator was destroyed off its own thread, or before one that was made after it");
  }
  runtime::add_scopes(thread, -1);
  if (entry.previous == entry.block) return;
  thread.runtime->safepoints.become_safe(thread);
  if (thread.scopes == 0 && !thread.stays_attached) runtime::detach(thread);
  if (entry.previous != nullptr) {
    MutatorThread& previous = MutatorThread::of(*entry.previous);
    previous.runtime->safepoints.become_running(previous);
  }
}

}  // namespace tessera::inline v1::abi
