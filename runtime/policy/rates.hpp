// The arithmetic of the race between allocation and a concurrent cycle. Sizes are in bytes and
// times in seconds.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "os/clock.hpp"
#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// A ratio of two sums in which older terms count for less.
class Rate {
 public:
  /// By default a term counts for half after two more.
  explicit Rate(double initial = 0, double decay = 0.7) : initial_(initial), decay_(decay) {}
  void add(double amount, double per) {
    amount_ = decay_ * amount_ + amount;
    per_ = decay_ * per_ + per;
  }
  [[nodiscard]] bool is_measured() const { return per_ > 0; }
  [[nodiscard]] double get() const { return is_measured() ? amount_ / per_ : initial_; }

 private:
  double initial_;
  double decay_;
  double amount_ = 0;
  double per_ = 0;
};

/// How long a cycle has yet to run. One that is overdue is taken to be four fifths done.
inline double seconds_left(double expected, double elapsed) {
  return std::max(expected - elapsed, elapsed / 4);
}

/// The size that pacing keeps a heap under while a cycle runs, were its limit no object. Without it
/// a program would run past `soft-heap` whenever the collector's threads were short of a core.
inline double paced_ceiling(std::size_t soft_heap, double live_bytes) {
  constexpr double live_multiple = 1.75;  // A cycle needs room, whatever the soft limit.
  return std::max(real(soft_heap), live_multiple * live_bytes);
}

/// Enough workers to do `work_seconds` before `seconds` have passed, within `limit`.
inline std::size_t workers_needed(double work_seconds, double seconds, std::size_t limit) {
  constexpr double margin = 1.25;  // Workers do not share a job perfectly.
  return static_cast<std::size_t>(
      std::clamp(std::ceil(margin * work_seconds / std::max(seconds, 1e-6)), 1.0, real(limit)));
}

/// The least time that promoting a byte may take, for `headroom` to outlast the cycle.
inline double pace(double headroom, double cycle_seconds_left) {
  return cycle_seconds_left / std::max(headroom, 1.0);
}

}  // namespace tessera::runtime
