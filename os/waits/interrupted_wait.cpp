#include "os/waits/interrupted_wait.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <span>
#include <utility>

#include "os/waits/allocator_locks.hpp"

// NOLINTBEGIN(readability-identifier-naming): the C library's, and the sanitizer's
/// The C library runs what is pushed here when `longjmp` or cancellation leaves its frame.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer*, int runs) noexcept;
extern "C" [[gnu::weak]] void* __tsan_get_current_fiber();
extern "C" [[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
extern "C" [[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
extern "C" [[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
// NOLINTEND(readability-identifier-naming)

/// Sets the signal mask `*open` unless that is null, makes the call, and swaps the mask for `*held`
/// again. `site` is a `syscall` and a `ret`, or zero for the function's own. It is in assembly so
/// that nothing comes between the first two, and so that the compiler expects it to be unwound.
extern "C" [[gnu::visibility("hidden")]] long tessera_call_unmasked(
    long number, const std::uintptr_t* arguments, void* open, const tessera::os::SignalSet* held,
    std::uintptr_t site);
extern "C" [[gnu::visibility("hidden")]] const char tessera_call_unmasked_end[];

asm(R"(
  .pushsection .text
  .globl tessera_call_unmasked
  .hidden tessera_call_unmasked
  .type tessera_call_unmasked, @function
tessera_call_unmasked:
  .cfi_startproc
  subq $40, %rsp
  .cfi_adjust_cfa_offset 40
  leaq 1f(%rip), %rax; testq %r8, %r8; cmovzq %rax, %r8
  movq %rdi, (%rsp); movq %rdx, 8(%rsp); movq %rcx, 16(%rsp); movq %r8, 24(%rsp)
  movq %rsi, %r9
  movl $14, %eax; movl $2, %edi; movq %rdx, %rsi; xorl %edx, %edx; movl $8, %r10d
  syscall
  movq (%rsp), %rax
  movq (%r9), %rdi; movq 8(%r9), %rsi; movq 16(%r9), %rdx
  movq 24(%r9), %r10; movq 32(%r9), %r8; movq 40(%r9), %r9
  notrack call *24(%rsp)
  movq %rax, %r9
  movl $14, %eax; movl $2, %edi; movq 16(%rsp), %rsi; movq 8(%rsp), %rdx; movl $8, %r10d
  syscall
  movq %r9, %rax
  addq $40, %rsp
  .cfi_adjust_cfa_offset -40
  ret
1:
  syscall
  ret
  .cfi_endproc
  .globl tessera_call_unmasked_end
  .hidden tessera_call_unmasked_end
tessera_call_unmasked_end:
  .size tessera_call_unmasked, . - tessera_call_unmasked
  .popsection
)");

namespace tessera::os {
namespace {

static_assert(SYS_rt_sigprocmask == 14 && SIG_SETMASK == 2 && sizeof(SignalSet) == 8);

/// No call's result: one was not made, since a handler of the host's with SA_RESTART is due first.
constexpr long put_off = -4096;

/// What a signal of the library's own has done to the call that a handler is making.
enum class Harm : std::uint8_t {
  none,
  lost_deadline,  ///< Any handler that returns makes the kernel forget it.
  interrupted,
  stopped,  ///< Interrupted, and the host's signals have been held since.
};
[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<Harm> harm{Harm::none};

template <class T>
const T& object_at(std::uintptr_t address) {
  return *reinterpret_cast<const T*>(address);
}

std::uintptr_t address_of(const void* object) { return reinterpret_cast<std::uintptr_t>(object); }

/// Whether the call takes a signal mask, which the kernel sets as the wait begins.
bool has_own_mask(const BlockedCall& call) {
  const auto& arguments = call.arguments;
  constexpr std::uintptr_t uring_extended_argument = 8;
  const auto leads_to_mask = [](std::uintptr_t pointer) {
    return pointer != 0 && object_at<std::uintptr_t>(pointer) != 0;
  };
  switch (call.number) {
    case SYS_rt_sigsuspend:
      return true;
    case SYS_ppoll:
      return arguments[3] != 0;
    case SYS_epoll_pwait:
    case sys_epoll_pwait2:
      return arguments[4] != 0;
    case SYS_pselect6:
      return leads_to_mask(arguments[5]);
    case SYS_io_uring_enter:
      return (arguments[3] & uring_extended_argument) != 0 ? leads_to_mask(arguments[4])
                                                           : arguments[4] != 0;
    default:
      return false;
  }
}

/// Whether the kernel has kept the deadline of a call that failed with EINTR. It does so until a
/// handler returns, and `restart_syscall` goes on to that deadline.
bool has_kept_deadline(const BlockedCall& call) {
  if (call.number == SYS_clock_nanosleep) return (call.arguments[1] & TIMER_ABSTIME) == 0;
  if (call.number == SYS_futex) return call.arguments[3] != 0;
  return call.number == SYS_nanosleep || call.number == SYS_poll;
}

constexpr std::uint8_t return_instruction = 0xC3;

timespec less(timespec time, Duration spent) {
  time.tv_sec -= spent.count() / std::nano::den;
  time.tv_nsec -= spent.count() % std::nano::den;
  if (time.tv_nsec < 0) time = {time.tv_sec - 1, time.tv_nsec + std::nano::den};
  return time.tv_sec < 0 ? timespec{} : time;
}

/// `call` with what is left of its timeout after `spent`, which is put in `room` if need be. A call
/// that is interrupted again and again would otherwise never time out.
BlockedCall with_time_left(BlockedCall call, Duration spent, timespec& room) {
  const auto in_milliseconds = [&](std::uintptr_t& argument) {
    const long passed = std::chrono::duration_cast<std::chrono::milliseconds>(spent).count();
    if (const int timeout = static_cast<int>(argument); timeout > 0)
      argument = static_cast<std::uintptr_t>(std::max(timeout - passed, 0L));
  };
  // The kernel keeps `remainder` up to date.
  const auto by_address = [&](std::uintptr_t& argument, std::uintptr_t remainder = 0) {
    if (argument == 0) return;
    room = remainder != 0 ? object_at<timespec>(remainder)
                          : less(object_at<timespec>(argument), spent);
    argument = address_of(&room);
  };
  auto& arguments = call.arguments;
  constexpr std::uintptr_t futex_bitset = 8;  // Such a wait's time is absolute.
  if (call.number == SYS_poll) in_milliseconds(arguments[2]);
  if (call.number == SYS_epoll_wait || call.number == SYS_epoll_pwait)
    in_milliseconds(arguments[3]);
  if (call.number == SYS_nanosleep) by_address(arguments[0], arguments[1]);
  if (call.number == SYS_clock_nanosleep && has_kept_deadline(call))
    by_address(arguments[2], arguments[3]);
  if (call.number == SYS_rt_sigtimedwait) by_address(arguments[2]);
  if (call.number == SYS_semtimedop || call.number == sys_epoll_pwait2 ||
      (call.number == SYS_futex && (arguments[1] & futex_bitset) == 0))
    by_address(arguments[3]);
  return call;
}

/// Whether `call` is on a socket that has a timeout of less than `spent`.
bool has_timed_out(const BlockedCall& call, Duration spent) {
  constexpr auto receivers = std::to_array<long>(
      {SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_accept, SYS_accept4});
  const bool sends = call.sends() || call.number == SYS_connect;
  if (!sends && std::ranges::find(receivers, call.number) == receivers.end()) return false;
  timeval timeout{};
  socklen_t bytes = sizeof timeout;
  system_call(SYS_getsockopt, call.arguments[0], SOL_SOCKET, sends ? SO_SNDTIMEO : SO_RCVTIMEO,
              &timeout, &bytes);
  const timespec left = less({timeout.tv_sec, timeout.tv_usec * 1000}, spent);
  return (timeout.tv_sec != 0 || timeout.tv_usec != 0) && left.tv_sec == 0 && left.tv_nsec == 0;
}

/// What the host's signals that are due once the mask is `open` would have made a wait return:
/// -EINTR, `put_off`, or zero if none has a handler.
long effect_of_pending(SignalSet open) {
  SignalSet pending = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  long effect = 0;
  for (pending &= ~(open | set_of(cancel_signal)); pending != 0; pending &= pending - 1) {
    const SignalAction action = SignalAction::of(std::countr_zero(pending) + 1);
    if (!action.has_handler()) continue;
    if ((action.flags & SA_RESTART) == 0) return -EINTR;
    effect = put_off;
  }
  return effect;
}

/// The buffers of a call that transfers bytes. `only` is room for that of a call with one.
std::span<const iovec> buffers_of(const BlockedCall& call, iovec& only) {
  if (call.number == SYS_writev) return {&object_at<iovec>(call.arguments[1]), call.arguments[2]};
  if (call.number == SYS_sendmsg) {
    const auto& message = object_at<msghdr>(call.arguments[1]);
    return {message.msg_iov, message.msg_iovlen};
  }
  only = {reinterpret_cast<void*>(call.arguments[1]), call.arguments[2]};
  return {&only, 1};
}

/// Whether the call blocks until it has transferred every byte.
bool transfers_all(const BlockedCall& call) {
  if (call.sends()) return file_type_of(call.arguments[0]).value_or(0) != 0;
  return call.number == SYS_recvfrom && call.message_flags() == MSG_WAITALL &&
         socket_option(call.arguments[0], SO_TYPE) == SOCK_STREAM;
}

/// ThreadSanitizer sees no synchronisation by a thread that is inside a wait, and runs the host's
/// handlers at any atomic operation. It does neither if it is told that this is another fiber.
void run_apart(FunctionRef<void()> action) {
  if (&__tsan_create_fiber == nullptr) return action();
  void* const waiting = __tsan_get_current_fiber();
  void* const apart = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(apart, 0);
  action();
  __tsan_switch_to_fiber(waiting, 0);
  __tsan_destroy_fiber(apart);
}

/// Runs an action once, with the host's signals blocked, however its scope is left.
class OnLeaving {
 public:
  explicit OnLeaving(FunctionRef<void()> action) : action_(action) {
    _pthread_cleanup_push(&buffer_, run, this);
  }
  OnLeaving(const OnLeaving&) = delete;
  OnLeaving& operator=(const OnLeaving&) = delete;
  ~OnLeaving() {
    if (!has_run_) _pthread_cleanup_pop(&buffer_, 1);
  }

 private:
  static void run(void* scope) {
    OnLeaving& self = *static_cast<OnLeaving*>(scope);
    if (std::exchange(self.has_run_, true)) return;
    SignalSet before = 0;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &held_signals, &before, sizeof before);
    run_apart(self.action_);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  }

  FunctionRef<void()> action_;
  _pthread_cleanup_buffer buffer_{};
  bool has_run_ = false;
};

}  // namespace

InterruptedWait::InterruptedWait(const BlockedCall& call, ucontext_t& context) noexcept
    : call_(call), context_(context) {}

InterruptedWait::Progress InterruptedWait::find_progress() const noexcept {
  if (static_cast<std::uintptr_t>(context_.uc_mcontext.gregs[REG_RIP]) != call_.returns_to)
    return result_ == call_.number ? Progress::rewound : Progress::ended;
  if (result_ == -EINTR) return Progress::failed;
  if (result_ <= 0 || !transfers_all(call_)) return Progress::ended;
  iovec only{};
  std::size_t bytes = 0;
  for (const iovec& buffer : buffers_of(call_, only)) bytes += buffer.iov_len;
  return static_cast<std::size_t>(result_) < bytes ? Progress::partial : Progress::ended;
}

bool InterruptedWait::is_ordinary() const noexcept {
  return !is_in_signal_handler(context_) && !is_allocators_mutex(call_);
}

void InterruptedWait::finish(FunctionRef<void()> before, FunctionRef<void()> after) {
  run_apart(before);
  const OnLeaving leaving(after);
  if (progress_ == Progress::partial) {
    transfer_rest();
  } else if (progress_ != Progress::ended) {
    repeat();
  }
}

void InterruptedWait::repeat() {
  BlockedCall again = call_;
  if (progress_ == Progress::failed && has_kept_deadline(call_)) again.number = SYS_restart_syscall;
  const long result = make(again);
  if (result == put_off) return;  // The kernel has left things as that handler would have.
  const bool timed_out_connecting = call_.number == SYS_connect && result == -EALREADY;
  result_ = timed_out_connecting ? -EINPROGRESS : result;
  context_.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(call_.returns_to);

  // The thread was woken to take a lock, and may now be held up. So the next in line is woken too.
  if (call_.awaits_lock() && result == 0) {
    constexpr std::uintptr_t wait_to_wake = 1;
    system_call(SYS_futex, call_.arguments[0], call_.arguments[1] | wait_to_wake, 1);
  }
}

void InterruptedWait::transfer_rest() {
  const std::uintptr_t descriptor = call_.arguments[0];
  if ((system_call(SYS_fcntl, descriptor, F_GETFL) & O_NONBLOCK) != 0) return;
  timeval timeout{};
  socklen_t timeout_bytes = sizeof timeout;
  const bool is_socket =
      system_call(SYS_getsockopt, descriptor, SOL_SOCKET, call_.sends() ? SO_SNDTIMEO : SO_RCVTIMEO,
                  &timeout, &timeout_bytes) == 0;
  timespec patience{timeout.tv_sec, timeout.tv_usec * 1000};
  const bool has_timeout = patience.tv_sec != 0 || patience.tv_nsec != 0;

  iovec only{};
  auto skipped = static_cast<std::size_t>(result_);
  for (const iovec& buffer : buffers_of(call_, only)) {
    const std::size_t done = std::min(skipped, buffer.iov_len);
    skipped -= done;
    const auto rest =
        std::span(static_cast<std::byte*>(buffer.iov_base), buffer.iov_len).subspan(done);
    if (rest.empty()) continue;
    if (is_socket) {
      if (!transfer_by_socket(rest, has_timeout ? &patience : nullptr)) return;
      continue;
    }
    const long written = make({.number = SYS_write,
                               .arguments = {descriptor, address_of(rest.data()), rest.size()},
                               .returns_to = call_.returns_to});
    if (written > 0) result_ += written;
    if (written != std::ssize(rest)) return;
  }
}

/// A call that has transferred something leaves a reset for the next call to report. One that had
/// yet to would take that report away, so this waits by `ppoll`. Returns whether all of `rest`
/// went.
bool InterruptedWait::transfer_by_socket(std::span<std::byte> rest, timespec* patience) {
  const bool sends = call_.sends();
  pollfd ready{static_cast<int>(call_.arguments[0]), sends ? short{POLLOUT} : short{POLLIN}, 0};
  // Nor does such a call raise SIGPIPE.
  const std::uintptr_t flags = MSG_DONTWAIT | (sends ? call_.message_flags() | MSG_NOSIGNAL : 0);
  while (!rest.empty()) {
    int unread = 0;
    const bool is_ready = system_call(SYS_poll, &ready, 1, 0) == 1;
    const bool is_reset = is_ready && (ready.revents & (POLLERR | POLLHUP)) == (POLLERR | POLLHUP);
    if (is_reset &&
        (sends || system_call(SYS_ioctl, ready.fd, FIONREAD, &unread) != 0 || unread == 0))
      return false;
    // A call that had nothing to transfer would use up a reset that came just now.
    const long done = is_ready ? system_call(sends ? SYS_sendto : SYS_recvfrom, ready.fd,
                                             rest.data(), rest.size(), flags, nullptr, nullptr)
                               : -1;
    if (done > 0) {
      result_ += done;
      rest = rest.subspan(static_cast<std::size_t>(done));
    } else if (done == 0 || (is_ready && errno != EAGAIN) ||
               make({.number = SYS_ppoll,
                     .arguments = {address_of(&ready), 1, address_of(patience)},
                     .returns_to = call_.returns_to}) <= 0) {
      return false;
    }
  }
  return true;
}

void InterruptedWait::note_stray_signal(const ucontext_t& context) noexcept {
  if (context.uc_mcontext.gregs[REG_RAX] == -EINTR) harm = Harm::interrupted;
  if (harm == Harm::none) harm = Harm::lost_deadline;
}

bool InterruptedWait::note_stop(ucontext_t& context) noexcept {
  const auto is_own = [](std::uintptr_t code) {
    return code >= reinterpret_cast<std::uintptr_t>(&tessera_call_unmasked) &&
           code < address_of(tessera_call_unmasked_end);
  };
  const greg_t* const registers = context.uc_mcontext.gregs;
  const auto next = static_cast<std::uintptr_t>(registers[REG_RIP]);
  const bool has_failed = registers[REG_RAX] == -EINTR;
  const bool is_at_hosts_site =
      has_failed && registers[REG_RIP] == registers[REG_RCX] &&
      object_at<std::uint8_t>(next) == return_instruction &&
      is_own(object_at<std::uintptr_t>(static_cast<std::uintptr_t>(registers[REG_RSP])));
  if (!is_own(next) && !is_at_hosts_site) return false;
  harm = has_failed ? Harm::stopped : Harm::lost_deadline;
  // A signal that came during the stop stays pending, so that `make_once` finds it.
  if (has_failed) context.uc_sigmask.__val[0] = held_signals;
  return true;
}

bool InterruptedWait::is_for_signals(const BlockedCall& call) noexcept {
  return call.number == SYS_pause || call.number == SYS_io_uring_enter || has_own_mask(call);
}

long InterruptedWait::make(const BlockedCall& call) {
  const Instant began = Clock::now();
  const SignalSet open = mask_of(context_);
  const BlockedCall& whole = call.number == SYS_restart_syscall ? call_ : call;
  timespec time_left{};
  for (BlockedCall next = call;;) {
    harm = Harm::none;
    const long result = make_once(next);
    if (harm == Harm::stopped) context_.uc_sigmask.__val[0] = open;
    const bool is_restart = next.number == SYS_restart_syscall;
    if (result != -EINTR || harm == Harm::none || (harm == Harm::lost_deadline && !is_restart))
      return result;
    if (whole.number == SYS_restart_syscall) return result;  // To the handler that knows the call.
    const Duration spent = Clock::now() - began;
    if (has_timed_out(whole, spent)) return whole.number == SYS_connect ? -EINPROGRESS : -EAGAIN;
    next = with_time_left(whole, spent, time_left);
  }
}

long InterruptedWait::make_once(const BlockedCall& call) {
  const bool unmasks = !has_own_mask(call);
  if (const long effect = unmasks ? effect_of_pending(mask_of(context_)) : 0; effect != 0)
    return effect;
  // From version 2.41, the C library cancels a wait only at its own `syscall`, before a `ret`.
  const std::uintptr_t site = object_at<std::uint8_t>(call.returns_to) == return_instruction
                                  ? call.returns_to - system_call_bytes
                                  : 0;
  return tessera_call_unmasked(call.number, call.arguments.data(),
                               unmasks ? &context_.uc_sigmask : nullptr, &held_signals, site);
}

}  // namespace tessera::os
