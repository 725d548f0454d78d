// The arithmetic of the race between allocation and a concurrent cycle. Sizes are in bytes and
// times in seconds.
#pragma once

#include <algorithm>
#include <cstddef>

#include "os/clock.hpp"
#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// A ratio of two sums in which older terms count for less.
class Rate {
 public:
  explicit Rate(double initial = 0) : initial_(initial) {}
  void add(double amount, double per) {
    amount_ = 0.7 * amount_ + amount;
    per_ = 0.7 * per_ + per;
  }
  [[nodiscard]] double get() const { return per_ > 0 ? amount_ / per_ : initial_; }

 private:
  double initial_;
  double amount_ = 0;
  double per_ = 0;
};

struct Occupancy {
  double capacity;
  double old_after_cycle;  ///< What the last cycle, or full collection, left.
  double promotion_rate;   ///< Bytes a second.
  double cycle_seconds;    ///< From the start of marking until it frees memory.
  double next_promotion;   ///< By the pause at which marking could next start.
};

/// The size of the old generation at which marking starts: early enough to end with some room
/// still free. It lies above what the last cycle left, so that a full heap does not cycle in vain.
inline double marking_threshold(const Occupancy& heap) {
  const double room = std::max(0.0, heap.capacity - heap.old_after_cycle);
  const double slack = std::min(heap.capacity / 8, room / 2);
  const double growth = heap.next_promotion + heap.promotion_rate * heap.cycle_seconds;
  return std::max(heap.capacity - slack - growth, heap.old_after_cycle + room / 16 + 1);
}

/// How long a cycle has yet to run. One that is overdue is taken to be four fifths done.
inline double seconds_left(double expected, double elapsed) {
  return std::max(expected - elapsed, elapsed / 4);
}

/// The least time that promoting a byte may take, for `headroom` to outlast the cycle.
inline double pace(double headroom, double cycle_seconds_left) {
  return cycle_seconds_left / std::max(headroom, 1.0);
}

}  // namespace tessera::runtime
