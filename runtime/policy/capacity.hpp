#pragma once

#include <algorithm>
#include <cstddef>

#include "os/clock.hpp"
#include "runtime/policy/rates.hpp"
#include "runtime/policy/spare_room.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// How many regions a heap should use. Beyond the live set, that is what the square-root
/// rule gives for the time that collection has lately taken.
class Capacity {
 public:
  static constexpr std::size_t initial_bytes = 16 * mib;  ///< For each node.
  /// With the most room, a heap is still under twice its live data.
  static constexpr RoomRule usual_rule{.time_price = 6, .least_share = 1.0 / 5, .most_share = 0.8};

  /// `options` has been completed by `resolve`.
  explicit Capacity(const Options& options, std::size_t nodes = 1, RoomRule rule = usual_rule)
      : rule_(rule),
        scale_(real(options.spare) / real(Options().spare)),
        region_bytes_(options.region),
        max_(options.heap / options.region),
        soft_(options.soft_heap / options.region),
        initial_(nodes * std::max<std::size_t>(few_regions, initial_bytes / options.region)),
        least_(options.pretouch ? max_ : initial_) {}

  /// Takes the time spent in pauses out of `elapsed`, since the last call, with so much live.
  void learn(os::Duration paused, os::Duration elapsed, std::size_t live_regions) {
    const double room = real(regions_for(live_regions)) - real(live_regions);
    paused_.add(std::max(0.0, room) * real(region_bytes_) * os::seconds(paused),
                os::seconds(elapsed));
  }
  /// Says how much the program allocates in the time that a concurrent collection's work takes.
  void expect_concurrent(double in_flight) {
    constexpr double charged_share = 0.25;  // Of that time, since the program runs on.
    concurrent_ = charged_share * in_flight;
  }

  /// In bytes.
  [[nodiscard]] double spare_for(double live) const {
    return scale_ * spare_room(live, paused_.get() + concurrent_, rule_);
  }
  /// The same for a young generation that is sized apart, when so much that is going to die is
  /// allocated in the time of one of its collections.
  [[nodiscard]] double young_room(double live, double in_flight) const {
    constexpr RoomRule young{.time_price = 0.6, .least_share = 1.0 / 32, .most_share = 1.0 / 9};
    return scale_ * spare_room(live + process_bytes, in_flight, young);
  }

  /// The soft limit, and what the machine can `spare`, give way when keeping to them would leave
  /// too little room to work in. The hard `limit` rises above `heap` when regions are trimmed.
  [[nodiscard]] std::size_t most_regions(std::size_t live_regions, std::size_t spare,
                                         std::size_t limit) const {
    const std::size_t workable = live_regions + live_regions / 4 + few_regions;
    return std::min(std::max(max_, limit), std::max(workable, std::min(soft_, spare)));
  }
  [[nodiscard]] std::size_t regions_for(std::size_t live_regions, std::size_t spare = SIZE_MAX,
                                        std::size_t limit = 0) const {
    const double room = spare_for(real(live_regions) * real(region_bytes_)) / real(region_bytes_);
    const std::size_t wanted = live_regions + static_cast<std::size_t>(room) + few_regions;
    return std::min(std::max(least_, wanted), most_regions(live_regions, spare, limit));
  }

  /// Whether the heap uses all that it may from the start.
  [[nodiscard]] bool is_fixed() const { return least_ >= max_; }
  [[nodiscard]] std::size_t initial_regions() const { return initial_; }

 private:
  /// For each pause. An old collection comes once in many, and must not be forgotten in between.
  static constexpr double decay = 0.9;
  static constexpr std::size_t few_regions = 4;  ///< For eden, survivors and promotion to start.

  RoomRule rule_;
  double scale_;  ///< By the option `spare`.
  std::size_t region_bytes_;
  std::size_t max_;
  std::size_t soft_;
  std::size_t initial_;
  std::size_t least_;
  // What is in flight, in bytes.
  Rate paused_{0, decay};
  double concurrent_ = 0;
};

/// Old garbage that nothing is pushing out would keep the heap large for ever. Tracing the old
/// generation this seldom costs next to nothing.
template <class Size>
bool old_is_stale(Size allocated_since_trace, Size old, Size capacity) {
  constexpr Size turnovers = 32;  // Of the old generation, or a quarter of the heap if more.
  return allocated_since_trace > turnovers * std::max(old, capacity / 4) && old > capacity / 8;
}

}  // namespace tessera::runtime
