// Learning what another thread of this process waits for, without waking it.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>

#include "os/clock.hpp"

namespace tessera::os {

inline constexpr long sys_epoll_pwait2 = 441;  ///< Older headers lack it.

/// A system call that a thread has made.
struct BlockedCall {
  enum class Kind : std::uint8_t {
    other,       ///< It cannot be resumed exactly, or its thread must not be stopped in it.
    incidental,  ///< A lock or a write, which as a rule is over at once.
    deliberate,  ///< A sleep, or a wait for input or an event.
  };

  /// It asks about the call's descriptor, and so is not for a FileThread. Async-signal-safe.
  [[nodiscard]] Kind kind() const noexcept;

  /// Whether it writes to a descriptor, and so may come back with part of that done.
  [[nodiscard]] bool sends() const noexcept;
  /// The flags of a call that sends or receives on a socket, or zero.
  [[nodiscard]] std::uintptr_t message_flags() const noexcept;
  /// Whether it is a wait on a futex that is used as the C library's locks use theirs.
  [[nodiscard]] bool awaits_lock() const noexcept;

  long number = -1;
  std::array<std::uintptr_t, 6> arguments{};
  std::uintptr_t stack = 0;
  std::uintptr_t returns_to = 0;
};

/// Nothing if the thread is running or in a page fault, or if /proc does not tell. It opens a file,
/// and so is for a FileThread.
std::optional<BlockedCall> blocked_call_of(pid_t thread) noexcept;

/// Whether /proc says that the thread has a CPU or wants one. It too is for a FileThread.
bool is_computing(pid_t thread) noexcept;

/// The kernel counts it to the nanosecond, so a thread whose time is the same has not run. Nothing
/// if the thread has ended.
std::optional<Duration> cpu_time_of(pid_t thread) noexcept;

/// The S_IFMT bits of a descriptor's mode, which are zero for an eventfd and its kin.
std::optional<mode_t> file_type_of(std::uintptr_t descriptor) noexcept;

/// The value of an option at SOL_SOCKET, or zero.
int socket_option(std::uintptr_t descriptor, int name) noexcept;

}  // namespace tessera::os
