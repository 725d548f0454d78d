#pragma once

#include <chrono>

namespace tessera::os {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace tessera::os
