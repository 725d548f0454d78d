#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include "os/clock.hpp"

namespace tessera::os {

/// The CPUs that a thread may run on.
class CpuSet {
 public:
  static constexpr std::size_t limit = 8192;  ///< The most that the kernel supports.

  static CpuSet of_this_thread() noexcept;
  static CpuSet of(std::span<const unsigned> cpus) noexcept;

  /// Returns false unless the kernel grants every one of them.
  [[nodiscard]] bool confine_this_thread() const noexcept;
  [[nodiscard]] std::span<const cpu_set_t> native() const noexcept { return bits_; }

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] bool has(unsigned cpu) const noexcept;
  [[nodiscard]] CpuSet without(unsigned cpu) const noexcept;

 private:
  friend class Thread;

  std::array<cpu_set_t, limit / CPU_SETSIZE> bits_{};
};

/// A thread of the runtime's. It takes none of the host's signals, and is joined when destroyed.
class Thread {
 public:
  /// A whole stack counts as the process's data, and `mlockall` fills it. So only a thread that
  /// runs whatever the host gives it has the usual 8 MiB or so.
  enum class Stack : bool { usual, small };

  /// `name` has at most 15 characters. Throws std::system_error.
  Thread(const char* name, std::function<void()> body, Stack stack = Stack::usual);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  /// Gives up joining it. This object must still outlive the start of the body, as it does if the
  /// body's captures own it: the thread destroys those when it ends.
  void detach() noexcept;

  /// How long it has run for, or zero once it has ended.
  [[nodiscard]] Duration cpu_time() const noexcept;
  /// Replaces the CPUs that it inherited from its creator, if the kernel allows.
  void run_on(const CpuSet& cpus) const noexcept;

 private:
  const char* name_;
  std::function<void()> body_;
  pthread_t handle_{};
  bool detached_ = false;
};

}  // namespace tessera::os
