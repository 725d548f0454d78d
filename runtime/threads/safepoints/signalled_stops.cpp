// How a thread stops where it has not polled: in a wait, at any instruction, or in a barrier.
#include "os/assert.hpp"
#include "os/error.hpp"
#include "os/in_library.hpp"
#include "os/waits/allocator_locks.hpp"
#include "os/waits/interrupted_wait.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"

namespace tessera::runtime {
namespace {

/// For the thread itself. A root callback expects its thread to be in a call that takes the
/// Mutator.
bool can_stop_anywhere(const MutatorThread& thread) {
  return thread.stack && thread.no_move.depth == 0 &&
         thread.building == barriers::Building::traceable && thread.root_callbacks.empty();
}

/// Only a Mutator's stack is scanned.
bool should_be_preempted(const MutatorThread& thread) {
  return thread.is_wanted() && thread.scopes != 0 && can_stop_anywhere(thread);
}

}  // namespace

/// The thread stays safe until its wait ends, so a long wait costs one signal however many pauses
/// it spans. `calls` stays as it is, since every Ref that the thread holds does too.
void Safepoints::serve_wait(MutatorThread& thread, os::InterruptedWait& wait) {
  bool stops = false;
  const auto before = [&] {
    TESSERA_ASSERT("safe-and-running-alternate", !thread.is_safe());
    stops = can_stop_anywhere(thread) && !os::InLibrary::has_this_thread() && wait.is_ordinary();
    thread.flags |= MutatorThread::signalled;
    if (!stops) return;
    thread.stack->save(wait.context());
    publish_safe(thread);
  };
  const auto after = [&] {
    if (stops) become_running(thread);
    if ((thread.flags.fetch_and(~MutatorThread::signalled) & MutatorThread::stop) != 0)
      thread.set_limit(0);
    TESSERA_ASSERT("waits-return-running",
                   !thread.is_safe() && MutatorThread::current() == &thread);
  };
  wait.finish(before, after);
}

bool Safepoints::serve_computation(MutatorThread& thread, const ucontext_t& context) {
  const auto instruction = static_cast<Word>(context.uc_mcontext.gregs[REG_RIP]);
  if (!preemptor_.is_on() || os::InLibrary::has_this_thread() || !should_be_preempted(thread))
    return false;
  thread.tripwire.set();
  thread.divert_inline_code();
  if (os::may_hold_allocators_lock(instruction) || os::is_in_signal_handler(context) ||
      !thread.tripwire.shows_progress(context.uc_mcontext)) {
    return false;
  }
  thread.stack->save(context);
  preempt(thread);
  // It may be between a load and that load's test, or hold the top of a buffer that is gone.
  thread.tripwire.set_again();
  thread.divert_inline_code();
  return true;
}

void Safepoints::serve_tripwire(MutatorThread& thread, const os::InLibrary& inside) {
  if (inside.is_outermost() && should_be_preempted(thread)) {
    const os::SavedErrno saved;
    thread.stack->save();
    preempt(thread);
    thread.set_limit(0);  // The compiler keeps the buffer's top in a register across `heal`.
  }
  thread.install_context();
}

void Safepoints::preempt(MutatorThread& thread) {
  TESSERA_ASSERT("safe-and-running-alternate", !thread.is_safe());
  thread.is_preempted = true;
  thread.flags &= ~MutatorThread::roll_call;
  thread.flags |= MutatorThread::signalled;
  publish_safe(thread);
  become_running(thread);
  thread.flags &= ~MutatorThread::signalled;
  thread.is_preempted = false;
}

}  // namespace tessera::runtime
