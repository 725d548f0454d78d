#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <span>

#include "os/function_ref.hpp"
#include "os/waits/blocked_call.hpp"
#include "os/waits/signal_state.hpp"

namespace tessera::os {

/// A system call that a signal has cut short, as the handler finds it. The handler does the rest of
/// the call, so that the caller gets the result that it would have got with no signal.
class InterruptedWait {
 public:
  /// `call` is what the thread was in, or had just come out of.
  InterruptedWait(const BlockedCall& call, ucontext_t& context) noexcept;

  /// False if the call had ended by itself.
  [[nodiscard]] bool is_unfinished() const noexcept { return progress_ != Progress::ended; }

  [[nodiscard]] const ucontext_t& context() const noexcept { return context_; }

  /// False if a handler of the host's made the call, or if `malloc` did.
  [[nodiscard]] bool is_ordinary() const noexcept;

  /// Runs `before`, waits for the rest of the call, and runs `after`. The host's signals are open
  /// only during the wait. `after` runs even if the thread leaves that by cancellation, or by a
  /// `longjmp` or an exception from a handler.
  void finish(FunctionRef<void()> before, FunctionRef<void()> after);
  void finish() {
    finish([] {}, [] {});
  }

  /// For a handler that is about to return, having finished nothing. It may have come while another
  /// handler on the same thread was finishing a wait, which must then go on.
  static void note_stray_signal(const ucontext_t& context) noexcept;

  /// The same for a handler that has held its thread for long. Returns whether it came while
  /// another was finishing a wait.
  static bool note_stop(ucontext_t& context) noexcept;

  /// Whether the host may be relying on a signal of its own to end `call`, and to miss none.
  static bool is_for_signals(const BlockedCall& call) noexcept;

 private:
  enum class Progress : std::uint8_t {
    rewound,  ///< The kernel has arranged for the call to be made again.
    failed,   ///< With EINTR.
    partial,  ///< Some of its bytes have been transferred.
    ended,
  };

  [[nodiscard]] Progress find_progress() const noexcept;
  void repeat();
  void transfer_rest();
  bool transfer_by_socket(std::span<std::byte> rest, timespec* patience);
  long make(const BlockedCall& call);
  long make_once(const BlockedCall& call);

  const BlockedCall call_;
  ucontext_t& context_;
  greg_t& result_ = context_.uc_mcontext.gregs[REG_RAX];
  const Progress progress_ = find_progress();
};

/// The length of the instruction `syscall`.
inline constexpr std::uintptr_t system_call_bytes = 2;

}  // namespace tessera::os
