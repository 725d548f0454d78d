#pragma once

#include <pthread.h>
#include <xmmintrin.h>

#include <csignal>

#include "os/error.hpp"
#include "os/in_library.hpp"

namespace tessera::os {

/// MXCSR as a process starts with it: rounding to nearest, and no floating-point traps.
inline constexpr unsigned default_float_state = 0x1F80;

/// Sets aside what the host has made of its thread while the runtime works on it: errno, the
/// floating-point modes and flags, and cancellation, which would unwind half-done work.
class HostState {
 public:
  HostState() noexcept {
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation_);
    if ((floats_ & ~sticky_flags) != default_float_state) _mm_setcsr(default_float_state);
  }
  HostState(const HostState&) = delete;
  HostState& operator=(const HostState&) = delete;
  ~HostState() {
    if (_mm_getcsr() != floats_) _mm_setcsr(floats_);
    ::pthread_setcancelstate(cancellation_, nullptr);
  }

 private:
  static constexpr unsigned sticky_flags = 0x3F;

  InLibrary inside_;
  SavedErrno errno_;
  unsigned floats_ = _mm_getcsr();
  int cancellation_ = 0;
};

/// Holds back this thread's signals. Faults stay open so that crash handlers still run.
class BlockedSignals {
 public:
  BlockedSignals() noexcept {
    sigset_t blocked;
    ::sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) ::sigdelset(&blocked, fault);
    ::pthread_sigmask(SIG_SETMASK, &blocked, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace tessera::os
