#include "runtime/safepoints/attachments.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <utility>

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

struct Attachments : os::Metadata, os::Vector<Attachment> {
  bool exit_deferred = false;
};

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

  [[nodiscard]] bool is_open(std::uint64_t id) const {
    return std::ranges::find(ids, id) != ids.end();
  }

  void forget_closed(Attachments& attachments) const {
    std::erase_if(attachments, [&](const Attachment& each) { return !is_open(each.runtime); });
  }

  std::mutex mutex;
  os::Vector<std::uint64_t> ids;
  pthread_key_t exit_hook{};
};

/// Drops what a longjmp or the thread's exit left behind. The thread is running.
void end_last_scope(MutatorThread& thread) {
  thread.locals_top = thread.locals().data();
  thread.constructing = 0;
}

void on_thread_exit(void* attachments) {
  OpenHeaps& heaps = OpenHeaps::get();
  MutatorThread* const running = MutatorThread::current();
  // Another key's destructor may be about to end the Mutator, so go after all of those.
  if (running != nullptr && !std::exchange(own->exit_deferred, true) &&
      ::pthread_setspecific(heaps.exit_hook, attachments) == 0) {
    return;
  }
  const std::unique_ptr<Attachments> ending(std::exchange(own, nullptr));
  if (running != nullptr) running->runtime->safepoints.become_safe(*running);

  std::unique_lock lock(heaps.mutex);
  for (const Attachment& attachment : *ending) {
    if (!heaps.is_open(attachment.runtime)) continue;
    MutatorThread& thread = *attachment.thread;
    Safepoints& safepoints = thread.runtime->safepoints;
    if (thread.scopes != 0) {  // A Mutator was never destroyed, and so keeps its heap open.
      lock.unlock();
      safepoints.become_running(thread);
      end_last_scope(thread);
      safepoints.become_safe(thread);
      lock.lock();
      thread.scopes = 0;
    }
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

namespace tessera::inline v1 {

using runtime::MutatorThread;

abi::Entry abi::enter(Heap& heap, Stay stay, bool polls_page) {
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

void abi::leave(Entry entry) noexcept {
  MutatorThread& thread = MutatorThread::of(*entry.block);
  if (&thread != MutatorThread::current()) {
    os::fatal("a Mutator was destroyed off its own thread, or before one that was made after it");
  }
  runtime::add_scopes(thread, -1);
  if (entry.previous == entry.block) return;
  const bool last = thread.scopes == 0;
  if (last) runtime::end_last_scope(thread);
  thread.runtime->safepoints.become_safe(thread);
  if (last && !thread.stays_attached) runtime::detach(thread);
  if (entry.previous != nullptr) {
    MutatorThread& previous = MutatorThread::of(*entry.previous);
    previous.runtime->safepoints.become_running(previous);
  }
}

}  // namespace tessera::inline v1
