#include "os/waits/blocked_call.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "os/descriptor.hpp"
#include "os/system_call.hpp"
#include "os/waits/allocator_locks.hpp"

namespace tessera::os {
namespace {

using Kind = BlockedCall::Kind;

int futex_command(const BlockedCall& call) {
  return static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK;
}

/// Whether a read may hold some bytes while it waits for more, which a signal would make it return.
bool gathers_input(std::uintptr_t descriptor, mode_t type) {
  if (type == S_IFSOCK) return socket_option(descriptor, SO_RCVLOWAT) > 1;
  termios terminal{};  // The kernel's is the start of this one.
  return type == S_IFCHR && system_call(SYS_ioctl, descriptor, TCGETS, &terminal) == 0 &&
         (terminal.c_lflag & ICANON) == 0 && terminal.c_cc[VMIN] > 1;
}

Kind kind_of_transfer(const BlockedCall& call) {
  const std::optional<mode_t> type = file_type_of(call.arguments[0]);
  // A signal does not end a wait for a disk.
  if (!type || *type == S_IFREG || *type == S_IFBLK) return Kind::other;
  const std::uintptr_t flags = call.message_flags();
  if (call.sends()) {
    constexpr std::uintptr_t repeatable = MSG_NOSIGNAL | MSG_MORE | MSG_CONFIRM | MSG_DONTROUTE;
    return (flags & ~repeatable) == 0 ? Kind::incidental : Kind::other;
  }
  if ((flags & MSG_WAITALL) != 0)
    return call.number == SYS_recvfrom && flags == MSG_WAITALL ? Kind::deliberate : Kind::other;
  return gathers_input(call.arguments[0], *type) ? Kind::other : Kind::deliberate;
}

using StatusLine = std::array<char, 256>;

/// What /proc says of a thread's system call, or nothing.
std::string_view read_status(pid_t thread, StatusLine& line) {
  std::array<char, 64> path{};
  char* const digits = std::ranges::copy(std::string_view("/proc/self/task/"), path.data()).out;
  std::ranges::copy(std::string_view("/syscall"), std::to_chars(digits, digits + 16, thread).ptr);
  const Descriptor file(system_call(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC));
  const long bytes = file ? system_call(SYS_pread64, file.get(), line.data(), line.size(), 0) : 0;
  return {line.data(), static_cast<std::size_t>(std::max(bytes, 0L))};
}

}  // namespace

Kind BlockedCall::kind() const noexcept {
  if (is_allocators_call(*this)) return Kind::other;
  const auto deliberate_if = [](bool holds) { return holds ? Kind::deliberate : Kind::other; };
  switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      return kind_of_transfer(*this);
    case SYS_futex:
      if (awaits_lock()) return Kind::incidental;
      return deliberate_if(futex_command(*this) == FUTEX_WAIT ||
                           futex_command(*this) == FUTEX_WAIT_BITSET);
    case SYS_fcntl:
      return deliberate_if(static_cast<int>(arguments[1]) == F_SETLKW ||
                           static_cast<int>(arguments[1]) == F_OFD_SETLKW);
    case SYS_io_uring_enter:  // One that submits, or has some of its completions, returns no error.
      return deliberate_if(static_cast<unsigned>(arguments[1]) == 0 &&
                           static_cast<unsigned>(arguments[2]) == 1);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case sys_epoll_pwait2:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_msgrcv:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_mq_timedreceive:
      return Kind::deliberate;
    default:
      return Kind::other;
  }
}

bool BlockedCall::sends() const noexcept {
  return number == SYS_write || number == SYS_writev || number == SYS_sendto ||
         number == SYS_sendmsg;
}

std::uintptr_t BlockedCall::message_flags() const noexcept {
  if (number == SYS_sendto || number == SYS_recvfrom) return static_cast<unsigned>(arguments[3]);
  if (number == SYS_sendmsg || number == SYS_recvmsg) return static_cast<unsigned>(arguments[2]);
  return 0;
}

bool BlockedCall::awaits_lock() const noexcept {
  constexpr std::uint32_t contended = 2;
  return number == SYS_futex && futex_command(*this) == FUTEX_WAIT &&
         static_cast<std::uint32_t>(arguments[2]) == contended;
}

/// The line is "running", or "-1" and two addresses, or a call's number and then its arguments, the
/// stack pointer and the next instruction, each as " 0x" and digits.
bool is_computing(pid_t thread) noexcept {
  StatusLine line{};
  return read_status(thread, line).starts_with("running");
}

std::optional<BlockedCall> blocked_call_of(pid_t thread) noexcept {
  StatusLine line{};
  const char* const end = line.data() + read_status(thread, line).size();

  BlockedCall call;
  std::from_chars_result read = std::from_chars(line.data(), end, call.number);
  const auto take = [&](std::uintptr_t& word) {
    constexpr std::string_view prefix = " 0x";
    if (read.ec != std::errc() || !std::string_view(read.ptr, end).starts_with(prefix))
      return false;
    read = std::from_chars(read.ptr + prefix.size(), end, word, 16);
    return read.ec == std::errc();
  };
  if (std::ranges::all_of(call.arguments, take) && take(call.stack) && take(call.returns_to))
    return call;
  return std::nullopt;
}

std::optional<Duration> cpu_time_of(pid_t thread) noexcept {
  // The clock that pthread_getcpuclockid gives, which would need the thread to be still alive.
  constexpr unsigned scheduled_time_of_thread = 6;
  const auto clock =
      static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | scheduled_time_of_thread);
  timespec time{};
  if (system_call(SYS_clock_gettime, clock, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::optional<mode_t> file_type_of(std::uintptr_t descriptor) noexcept {
  struct stat status {};
  if (system_call(SYS_fstat, descriptor, &status) != 0) return std::nullopt;
  return status.st_mode & S_IFMT;
}

int socket_option(std::uintptr_t descriptor, int name) noexcept {
  int value = 0;
  socklen_t bytes = sizeof value;
  system_call(SYS_getsockopt, descriptor, SOL_SOCKET, name, &value, &bytes);
  return value;
}

}  // namespace tessera::os
