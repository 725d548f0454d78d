// Interrupting a thread's wait or its computation, in such a way that the thread cannot tell.
//
// The signal is the one by which the C library cancels threads. That keeps it out of every set and
// refuses a handler for it, so no host blocks it, handles it, or takes it by `sigwait` or a
// signalfd, and debuggers pass it on in silence. The C library's own go on to its handler.
#pragma once

#include <sys/types.h>

#include "os/clock.hpp"
#include "os/function_ref.hpp"
#include "os/waits/blocked_call.hpp"
#include "os/waits/interrupted_wait.hpp"

namespace tessera::os {

/// Runs in signal context, on a thread that is still in the wait that it was seen in. It must call
/// `finish`, and let unwinding through.
using WaitHandler = void (*)(InterruptedWait& wait);

/// Runs in signal context, on a thread that may be at any instruction.
using ComputationHandler = void (*)(const ucontext_t& context);

// These name the process's handlers. Nothing is installed until a thread is interrupted.
void handle_waits(WaitHandler handler) noexcept;
void handle_computations(ComputationHandler handler) noexcept;
void handle_stops(ComputationHandler handler) noexcept;

/// Signals `thread`, whatever it is doing, for the handler of stops. A wait that this cuts short
/// goes on afterwards, unless it is a wait for a signal. Returns zero or an error number, which is
/// EBUSY if another copy of the library has the signal.
int interrupt_anywhere(pid_t thread) noexcept;

/// Signals `thread`, which has just been seen computing, and returns whether it did.
bool interrupt_computation(pid_t thread) noexcept;

/// Signals `thread`, which was seen in `call`, unless its CPU time is no longer `cpu_time`. Returns
/// whether it did. `before_signal` runs between that check and the signal.
bool interrupt_wait(pid_t thread, const BlockedCall& call, Duration cpu_time,
                    FunctionRef<void()> before_signal) noexcept;

/// A thread that is cancelled in a wait unwinds from the handler of the signal that stops threads,
/// and so with that blocked. This unblocks it for the calling thread. Async-signal-safe.
void allow_stops() noexcept;
/// Has the library's handler do that for each such thread. Call it once the C library has installed
/// its own, which it does at the first cancellation.
bool hear_of_cancellations() noexcept;

}  // namespace tessera::os
