// What the kernel knows of the calling thread.
#pragma once

#include <sys/types.h>

#include <array>
#include <string_view>

#include "os/clock.hpp"

namespace tessera::os {

struct ThreadName {
  static ThreadName of_this_thread() noexcept;

  /// Any bytes that the host chose.
  [[nodiscard]] std::string_view text() const { return letters.data(); }

  pid_t id = 0;
  std::array<char, 16> letters{};
};

struct CpuTime {
  static CpuTime of_this_thread() noexcept;

  CpuTime& operator+=(CpuTime other) {
    return *this = {total + other.total, system + other.system};
  }
  CpuTime operator-(CpuTime other) const { return {total - other.total, system - other.system}; }

  Duration total{};
  Duration system{};  ///< Sampled at timer ticks, so over a short time it can exceed `total`.
};

}  // namespace tessera::os
