#include "os/waits/interruption.hpp"

#include <atomic>
#include <bit>
#include <optional>

#include "os/error.hpp"
#include "os/waits/signal_state.hpp"

namespace tessera::os {
namespace {

constinit std::atomic<WaitHandler> wait_handler{nullptr};
constinit std::atomic<ComputationHandler> computation_handler{nullptr};
constinit std::atomic<ComputationHandler> stop_handler{nullptr};
constinit std::atomic<SignalAction::Handler> cancellation_handler{nullptr};

/// In a signal, for the number of the call that its thread was seen in.
constexpr int no_call = -1;
constexpr int any_call = -2;

/// Tells a call from any other that its thread may have gone on to. It goes with the signal, which
/// may arrive after the heap has ended. An event loop's next wait differs only in its timeout.
std::uintptr_t fingerprint(const BlockedCall& call) {
  const bool is_polling = call.number == SYS_epoll_wait || call.number == SYS_epoll_pwait;
  std::uintptr_t print = 0;
  const auto mix = [&](std::uintptr_t word) {
    print = std::rotl((print ^ word) * 0x9E37'79B9'7F4A'7C15, 29);
  };
  mix(call.returns_to);
  mix(call.stack);
  for (std::size_t i = 0; i < (is_polling ? 3 : call.arguments.size()); ++i) mix(call.arguments[i]);
  return print;
}

/// The call that the thread is at, if it is at one, but for its number. `syscall` puts the address
/// that it returns to in rcx and the flags in r11, and the kernel leaves them and the arguments.
std::optional<BlockedCall> call_at(const mcontext_t& machine) {
  const auto word = [&](int name) { return static_cast<std::uintptr_t>(machine.gregs[name]); };
  constexpr std::uintptr_t resume_flag = 1 << 16;
  if ((word(REG_RIP) != word(REG_RCX) && word(REG_RIP) != word(REG_RCX) - system_call_bytes) ||
      ((word(REG_R11) ^ word(REG_EFL)) & ~resume_flag) != 0) {
    return std::nullopt;
  }
  return BlockedCall{.arguments = {word(REG_RDI), word(REG_RSI), word(REG_RDX), word(REG_R10),
                                   word(REG_R8), word(REG_R9)},
                     .stack = word(REG_RSP),
                     .returns_to = word(REG_RCX)};
}

/// The length of the instruction that ends at `end`, if it is a `mov` from a register or from the
/// stack to some register other than rax; or zero.
std::size_t argument_move_before(const std::uint8_t* end) {
  const auto is_wide = [](std::uint8_t prefix) { return (prefix & 0xFA) == 0x48; };
  const auto is_load = [](const std::uint8_t* at, int mode) {
    return at[0] == 0x8B && (at[1] & 0xC7) == (mode << 6 | 4) && (at[1] & 0x38) != 0 &&
           at[2] == 0x24;
  };
  if (is_load(end - 4, 1)) return is_wide(end[-5]) ? 5 : 4;
  if (is_load(end - 3, 0)) return is_wide(end[-4]) ? 4 : 3;
  const bool is_copy = is_wide(end[-3]) && end[-2] == 0x89 && end[-1] >= 0xC0;
  return is_copy && ((end[-3] & 1) != 0 || (end[-1] & 7) != 0) ? 3 : 0;
}

/// The kernel does not tell a handler which call has returned, so this reads the code before it.
/// Returns -1 where that has no constant, as in the function `syscall`.
long number_of(const BlockedCall& call) {
  const auto* code = reinterpret_cast<const std::uint8_t*>(call.returns_to - system_call_bytes);
  if (code[0] != 0x0F || code[1] != 0x05) return -1;
  if (code[-2] == 0x31 && code[-1] == 0xC0) return SYS_read;  // xor %eax, %eax
  for (std::size_t bytes = 0; code[-5] != 0xB8 || code[-2] != 0 || code[-1] != 0; code -= bytes) {
    bytes = argument_move_before(code);
    if (bytes == 0) return -1;
  }
  return code[-4] | code[-3] << 8;  // mov $number, %eax
}

/// For a thread that went on to another call just before the signal was sent. If that has cut the
/// call short, this finishes it. It is not yet known to last, so the thread is not stopped in it.
bool make_amends(BlockedCall call, ucontext_t& context) {
  if (static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]) != call.returns_to)
    return false;
  call.number = number_of(call);
  if (call.kind() == BlockedCall::Kind::other) return false;
  InterruptedWait(call, context).finish();
  return true;
}

/// Returns whether it has finished a call.
bool answer(const siginfo_t& info, ucontext_t& context) {
  std::optional<BlockedCall> call = call_at(context.uc_mcontext);
  if (!call) {
    if (info.si_errno == no_call) computation_handler.load()(context);
    return false;
  }
  call->number = info.si_errno;
  if (info.si_errno == no_call ||
      fingerprint(*call) != reinterpret_cast<std::uintptr_t>(info.si_value.sival_ptr))
    return make_amends(*call, context);
  InterruptedWait wait(*call, context);
  if (!wait.is_unfinished()) return false;
  wait_handler.load()(wait);
  return true;
}

/// The host's signals wait while the thread is stopped, and any of them may be what ends its call.
void stop(ucontext_t& context) {
  stop_handler.load()(context);
  if (InterruptedWait::note_stop(context)) return;
  std::optional<BlockedCall> call = call_at(context.uc_mcontext);
  if (!call) return;
  call->number = number_of(*call);
  if (!InterruptedWait::is_for_signals(*call)) make_amends(*call, context);
}

void on_wait_signal(int signal, siginfo_t* info, void* raw_context) {
  if (info->si_code != SI_QUEUE) {
    if (stop_handler != nullptr) allow_stops();
    if (const auto handler = cancellation_handler.load()) handler(signal, info, raw_context);
    return;
  }
  const SavedErrno saved;
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (info->si_errno == any_call) return stop(context);
  if (!answer(*info, context)) InterruptedWait::note_stray_signal(context);
}

/// The C library installs its handler when a thread is first cancelled, so this looks each time.
bool keep_handling_waits() {
  SignalAction before = SignalAction::of(cancel_signal);
  if (before.handler == on_wait_signal) return true;
  // Two copies of the library in one process would each pass signals on to the other.
  if (before.has_handler() && before.mask == held_signals) return false;
  // Unwinders and debuggers know a signal's frame by the C library's restorer.
  constexpr std::uint64_t has_restorer = 0x0400'0000;
  const SignalAction model = SignalAction::of(set_id_signal);
  if ((model.flags & has_restorer) == 0) return false;

  const auto keep = [&] {
    if (before.has_handler() && before.handler != on_wait_signal)
      cancellation_handler = before.handler;
  };
  keep();
  const SignalAction ours{on_wait_signal, SA_SIGINFO | SA_RESTART | has_restorer, model.restorer,
                          held_signals};
  if (system_call(SYS_rt_sigaction, cancel_signal, &ours, &before, sizeof(SignalSet)) != 0)
    return false;
  keep();
  return true;
}

/// A thread that wakes may take this one's CPU just as the kernel has answered, and so make the
/// answer stale. So one that was slow to come is asked for again.
bool has_stood_still(pid_t thread, Duration cpu_time) {
  constexpr Duration two_switches = std::chrono::microseconds(2);
  constexpr int most_tries = 4;
  for (int tries = 1;; ++tries) {
    const Instant asked = Clock::now();
    if (cpu_time_of(thread) != cpu_time) return false;
    if (Clock::now() - asked < two_switches || tries == most_tries) return true;
  }
}

siginfo_t message(long call, std::uintptr_t print) {
  siginfo_t info{};
  info.si_signo = cancel_signal;
  info.si_code = SI_QUEUE;
  info.si_errno = static_cast<int>(call);
  info.si_value.sival_ptr = reinterpret_cast<void*>(print);
  return info;
}

}  // namespace

void handle_waits(WaitHandler handler) noexcept { wait_handler = handler; }
void handle_computations(ComputationHandler handler) noexcept { computation_handler = handler; }
void handle_stops(ComputationHandler handler) noexcept { stop_handler = handler; }

void allow_stops() noexcept {
  const SignalSet ours = set_of(cancel_signal);
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &ours, nullptr, sizeof ours);
}

bool hear_of_cancellations() noexcept { return keep_handling_waits(); }

int interrupt_anywhere(pid_t thread) noexcept {
  if (!keep_handling_waits()) return EBUSY;
  const siginfo_t info = message(any_call, 0);
  return system_call(SYS_rt_tgsigqueueinfo, ::getpid(), thread, cancel_signal, &info) == 0 ? 0
                                                                                           : errno;
}

bool interrupt_computation(pid_t thread) noexcept {
  if (computation_handler == nullptr || !keep_handling_waits()) return false;
  const siginfo_t info = message(no_call, 0);
  return system_call(SYS_rt_tgsigqueueinfo, ::getpid(), thread, cancel_signal, &info) == 0;
}

bool interrupt_wait(pid_t thread, const BlockedCall& call, Duration cpu_time,
                    FunctionRef<void()> before_signal) noexcept {
  if (wait_handler == nullptr || !keep_handling_waits()) return false;
  const siginfo_t info = message(call.number, fingerprint(call));
  const pid_t process = ::getpid();
  if (!has_stood_still(thread, cpu_time)) return false;
  before_signal();
  return system_call(SYS_rt_tgsigqueueinfo, process, thread, cancel_signal, &info) == 0;
}

}  // namespace tessera::os
