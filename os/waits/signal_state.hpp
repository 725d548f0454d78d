// Signals as the kernel has them. The C library's functions hide the two that it keeps for itself,
// and a sanitizer's would put off the handler until the wait was over.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "os/system_call.hpp"

namespace tessera::os {

using SignalSet = std::uint64_t;

constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }

/// By which the C library cancels a thread, and has every thread change its user or group.
inline constexpr int cancel_signal = 32;
inline constexpr int set_id_signal = 33;

/// What is blocked while the library works in a handler. Faults stay open for crash handlers, and
/// a thread that changes its user holds a lock until every other has taken its signal.
inline constexpr SignalSet held_signals =
    ~(set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGILL) | set_of(SIGFPE) | set_of(SIGSYS) |
      set_of(SIGKILL) | set_of(SIGSTOP) | set_of(set_id_signal));

struct SignalAction {
  using Handler = void (*)(int signal, siginfo_t* info, void* context);

  static SignalAction of(int signal) noexcept {
    SignalAction action;
    system_call(SYS_rt_sigaction, signal, nullptr, &action, sizeof(SignalSet));
    return action;
  }

  /// Neither SIG_DFL nor SIG_IGN.
  [[nodiscard]] bool has_handler() const { return reinterpret_cast<std::uintptr_t>(handler) > 1; }

  Handler handler = nullptr;
  std::uint64_t flags = 0;
  std::uintptr_t restorer = 0;  ///< Where the handler returns to.
  SignalSet mask = 0;
};

inline SignalSet mask_of(const ucontext_t& context) { return context.uc_sigmask.__val[0]; }

/// Whether the code that a signal has interrupted is a handler of the host's. The code under that
/// may be at any instruction.
bool is_in_signal_handler(const ucontext_t& context) noexcept;

}  // namespace tessera::os
