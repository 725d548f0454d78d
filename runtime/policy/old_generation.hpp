// Sizes are in bytes and times in seconds.
#pragma once

#include "runtime/policy/capacity.hpp"
#include "runtime/policy/rates.hpp"

namespace tessera::runtime {

struct Occupancy {
  double capacity;
  double old_after_cycle;    ///< What the last cycle, or full collection, left.
  double promotion_rate;     ///< Bytes a second.
  double cycle_seconds;      ///< From the start of marking until it frees memory.
  double next_promotion;     ///< By the pause at which marking could next start.
  bool may_overrun = false;  ///< Nothing stops the heap from going a little past its capacity.
};

/// The size of the old generation at which marking starts: early enough to end with some room
/// still free. It lies above what the last cycle left, so that a full heap does not cycle in vain.
inline double marking_threshold(const Occupancy& heap) {
  const double room = std::max(0.0, heap.capacity - heap.old_after_cycle);
  // For a cycle that is slower than forecast.
  const double slack = heap.may_overrun ? 0 : std::min(heap.capacity / 8, room / 2);
  const double growth = heap.next_promotion + heap.promotion_rate * heap.cycle_seconds;
  constexpr double least_growth_share = 1.0 / 16;  // With less, a cycle would find little.
  return std::max(heap.capacity - slack - growth,
                  heap.old_after_cycle + least_growth_share * room + 1);
}

/// The books of an old generation that is marked beside the program: how fast it grows and how long
/// a cycle takes, and so when the next should start.
class OldGeneration {
 public:
  struct Tuning {
    // Until they have been measured.
    double promoted_share;
    double seconds_per_byte;
    /// The share of the regions that a cycle leaves which is taken to be live.
    double density;
  };
  explicit OldGeneration(Tuning tuning)
      : density_(tuning.density),
        promoted_share_(tuning.promoted_share),
        seconds_per_byte_(tuning.seconds_per_byte) {}

  /// In `seconds`, `promoted` bytes of those `allocated` became old, and others were `born_old`.
  void on_growth(double allocated, double promoted, double born_old, double seconds) {
    promoted_share_.add(promoted, allocated);
    growth_.add(promoted + born_old, seconds);
  }
  void on_cycle_start(double bytes) { bytes_at_start_ = bytes; }
  void on_cycle_end(double seconds) { seconds_per_byte_.add(seconds, bytes_at_start_); }
  /// A cycle or a full collection has reclaimed all it will. What was promoted meanwhile may be
  /// dead already, so it does not count as left over.
  void on_reclaimed(double bytes, double live) { left_over_ = std::min(bytes, live / density_); }
  /// Some has been freed in another way.
  void on_shrunk(double bytes) { left_over_ = std::min(left_over_, bytes); }

  [[nodiscard]] double promoted_share() const { return std::min(promoted_share_.get(), 1.0); }
  [[nodiscard]] double cycle_seconds(double bytes) const { return seconds_per_byte_.get() * bytes; }
  /// How much it grows during a cycle that finds `bytes`.
  [[nodiscard]] double growth_in_cycle(double bytes) const {
    return growth_.get() * cycle_seconds(bytes);
  }

  struct Now {
    double bytes;
    double capacity;
    double allocated_since_trace;
    double next_young;     ///< What the next young collection will promote from.
    double for_young = 0;  ///< The room that young cycles want. They may have half of what is left.
    bool may_overrun = false;
  };
  /// The size at which marking starts.
  [[nodiscard]] double threshold(const Now& now) const {
    if (old_is_stale(now.allocated_since_trace, now.bytes, now.capacity)) return 0;
    const double for_young = std::min(now.for_young, std::max(0.0, now.capacity - left_over_) / 2);
    return marking_threshold({now.capacity - for_young, left_over_, growth_.get(),
                              cycle_seconds(now.bytes), now.next_young * promoted_share(),
                              now.may_overrun});
  }

 private:
  double density_;
  Rate promoted_share_;
  Rate seconds_per_byte_;
  Rate growth_;
  double left_over_ = 0;
  double bytes_at_start_ = 0;
};

}  // namespace tessera::runtime
