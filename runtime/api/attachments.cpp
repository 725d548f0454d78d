#include "runtime/api/attachments.hpp"

#include <pthread.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "os/fatal.hpp"
#include "os/faults.hpp"
#include "os/host_state.hpp"
#include "os/stacks.hpp"
#include "runtime/api/open_heaps.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/traps.hpp"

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

[[gnu::tls_model("initial-exec")]] constinit thread_local Attachments* own_attachments = nullptr;

constinit std::optional<pthread_key_t> exit_hook;  ///< Made with the ProcessLock.

/// Drops what a longjmp or the thread's exit left behind. The thread is running.
void end_last_scope(MutatorThread& thread) {
  thread.locals_top = thread.locals().data();
  thread.notes.watched_locals.clear();
  thread.notes.left_at = thread.calls;
  thread.constructing = thread.unfinished = 0;
  thread.building = barriers::Building::traceable;
  thread.compiled_exit = nullptr;
  if (!thread.stays_attached) thread.root_callbacks.clear();
}

void on_thread_exit(void* attachments) {
  const os::HostState host;
  MutatorThread* const running = MutatorThread::current();
  // Another key's destructor may be about to end the Mutator, so go after all of those.
  if (running != nullptr && !std::exchange(own_attachments->exit_deferred, true) &&
      ::pthread_setspecific(exit_hook.value_or(0), attachments) == 0) {
    return;
  }
  const std::unique_ptr<Attachments> ending(std::exchange(own_attachments, nullptr));
  if (running != nullptr) {
    running->stays_attached = false;
    end_last_scope(*running);
    while (running->no_move.depth != 0) abi::end_no_move(*running);
    Runtime::of(*running).safepoints.become_safe(*running);
  }

  std::optional<os::ProcessLock> lock(std::in_place);
  for (const Attachment& attachment : *ending) {
    if (!is_open(*lock, attachment.runtime)) continue;
    MutatorThread& thread = *attachment.thread;
    Safepoints& safepoints = Runtime::of(thread).safepoints;
    if (thread.scopes == 0 && !thread.root_callbacks.empty())
      os::fatal("a thread ended with a root callback registered");
    if (thread.scopes != 0) {  // A Mutator was never destroyed, and so keeps its heap open.
      lock.reset();
      thread.stays_attached = false;
      safepoints.become_running(thread);
      end_last_scope(thread);
      safepoints.become_safe(thread);
      lock.emplace();
      thread.scopes = 0;
    }
    Runtime::of(thread).counters.on_detach();
    thread.delays.record();
    safepoints.detach(thread);
  }
}

Attachment* find(const Runtime& runtime) {
  if (own_attachments == nullptr) return nullptr;
  const auto found = std::ranges::find(*own_attachments, runtime.id, &Attachment::runtime);
  return found != own_attachments->end() ? &*found : nullptr;
}

void prepare_to_attach() {
  const os::ProcessLock lock;
  if (!exit_hook) {
    pthread_key_t key{};
    if (const int error = ::pthread_key_create(&key, on_thread_exit); error != 0) {
      os::throw_error("tessera: pthread_key_create", error);
    }
    exit_hook = key;
  }
  if (own_attachments == nullptr) {
    auto fresh = std::make_unique<Attachments>();
    if (const int error = ::pthread_setspecific(*exit_hook, fresh.get()); error != 0) {
      os::throw_error("tessera: pthread_setspecific", error);
    }
    own_attachments = fresh.release();
  }
  forget_closed_heaps(lock);
  own_attachments->reserve(own_attachments->size() + 1);
}

Attachment& attach(Runtime& runtime, bool handles_traps) {
  MutatorThread& thread = [&]() -> MutatorThread& {
    const os::MayFail may_fail;
    prepare_to_attach();
    if (runtime.options.stacks == Stacks::scanned)
      os::stack_of_this_thread();  // It may throw once.
    return runtime.safepoints.attach();
  }();
  if (!handles_traps && !thread.open_all_locals()) {
    runtime.safepoints.detach(thread);
    os::throw_error("tessera: mapping a thread's Locals (see ulimit -d and vm.max_map_count)");
  }
  thread.reference_bits = runtime.space.geometry.fixed_bits;
  thread.reference_base = runtime.space.geometry.base;
  if (thread.stack) thread.stack->open();
  runtime.counters.on_attach();
  return own_attachments->emplace_back(Attachment{runtime.id, &thread, false});
}

/// What a thread does the first time that it enters a heap, or the first time that it polls a page.
[[gnu::noinline]] Attachment& arrive(Runtime& runtime, Attachment* attachment, bool needs_traps) {
  const os::HostState host;
  const bool blocks_faults = needs_traps && handle_traps();
  if (attachment == nullptr) attachment = &attach(runtime, needs_traps);
  attachment->handles_traps = needs_traps;
  attachment->thread->blocks_faults = blocks_faults;
  if (needs_traps) runtime.safepoints.use_polling_pages(*attachment->thread);
  return *attachment;
}

void detach(MutatorThread& thread) {
  if (thread.is_inherited()) return;
  Runtime& runtime = Runtime::of(thread);
  std::erase_if(*own_attachments, [&](Attachment each) { return each.runtime == runtime.id; });
  runtime.counters.on_detach();
  thread.delays.record();
  runtime.safepoints.detach(thread);
}

/// Relaxed, and not a read-modify-write: only the thread itself changes the count.
void add_scopes(MutatorThread& thread, std::ptrdiff_t change) {
  thread.scopes.store(
      thread.scopes.load(std::memory_order_relaxed) + static_cast<std::size_t>(change),
      std::memory_order_relaxed);
}

}  // namespace

abi::Entry enter(Runtime& runtime, abi::Stay stay, bool polls_page) {
  const os::SavedErrno saved;
  MutatorThread* const previous = MutatorThread::current();
  const bool switches = previous == nullptr || previous->heap != &runtime;
  if (switches && previous != nullptr) Runtime::of(*previous).safepoints.become_safe(*previous);

  Attachment* attachment = find(runtime);
  try {
    const bool needs_traps = polls_page || runtime.options.verify == Verify::stress;
    if (attachment == nullptr || (needs_traps && !attachment->handles_traps)) {
      attachment = &arrive(runtime, attachment, needs_traps);
    } else if (attachment->thread->blocks_faults) {
      os::unblock_faults();
    }
  } catch (...) {
    if (switches && previous != nullptr)
      Runtime::of(*previous).safepoints.become_running(*previous);
    throw;
  }

  MutatorThread& thread = *attachment->thread;
  thread.stays_attached |= stay == abi::Stay::attached;
  add_scopes(thread, 1);
  if (switches) runtime.safepoints.become_running(thread);
  return {&thread, previous};
}

void forget_closed_heaps(const os::ProcessLock& lock) noexcept {
  if (own_attachments == nullptr) return;
  std::erase_if(*own_attachments,
                [&](const Attachment& each) { return !is_open(lock, each.runtime); });
}

void disown_attachments(const os::ProcessLock& lock) noexcept {
  if (own_attachments == nullptr) return;
  forget_closed_heaps(lock);
  for (const Attachment& attachment : *own_attachments) {
    MutatorThread& thread = *attachment.thread;
    thread.flags = (thread.flags & MutatorThread::safe) | MutatorThread::inherited;
    thread.limit = thread.parked_limit = 0;
    thread.delays.count_in(nullptr);
    thread.masks = {};
    thread.loads_plainly = false;
    if (&thread == MutatorThread::current()) thread.install_context();
  }
  own_attachments->clear();
}

}  // namespace tessera::runtime

namespace tessera::inline v1 {

using runtime::MutatorThread;

abi::Entry abi::enter(Heap& heap, Stay stay, bool polls_page, barriers::Build compiled) {
  runtime::Runtime& entered = runtime::Runtime::of(heap);
  runtime::check_barriers(entered.options, compiled);
  if (!compiled.snapshot) entered.collector->standstill.do_without_barrier();
  return runtime::enter(entered, stay, polls_page);
}

abi::Entry abi::borrow(ThreadBlock& block) noexcept {
  runtime::add_scopes(runtime::own_thread(block), 1);
  return {&block, &block};
}

void abi::leave(Entry entry) noexcept {
  MutatorThread& thread = MutatorThread::of(*entry.block);
  if (&thread != MutatorThread::current()) {
    if (os::is_exiting()) return;  // A static Mutator, and another thread called `exit`.
    os::fatal("a Mutator was destroyed off its own thread, or before one that was made after it");
  }
  runtime::add_scopes(thread, -1);
  if (entry.previous == entry.block) return;
  const bool last = thread.scopes == 0;
  if (last) runtime::end_last_scope(thread);
  runtime::Runtime::of(thread).safepoints.become_safe(thread);
  if (last && !thread.stays_attached) runtime::detach(thread);
  if (entry.previous != nullptr) {
    MutatorThread& previous = MutatorThread::of(*entry.previous);
    runtime::Runtime::of(previous).safepoints.become_running(previous);
  }
}

}  // namespace tessera::inline v1
