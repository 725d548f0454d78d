#pragma once

#include <algorithm>
#include <cstddef>

#include "os/clock.hpp"
#include "runtime/policy/rates.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// How many regions a heap should use. It is a multiple of the live set, which rises while
/// collection takes too much of the time and falls while it takes little.
class Capacity {
 public:
  static constexpr std::size_t initial_bytes = 16 * mib;  ///< For each node.

  /// `options` has been completed by `resolve`.
  explicit Capacity(const Options& options, std::size_t nodes = 1)
      : max_(options.heap / options.region),
        soft_(options.soft_heap / options.region),
        initial_(nodes * std::max<std::size_t>(few_regions, initial_bytes / options.region)),
        least_(options.pretouch ? max_ : initial_) {}

  /// Takes the time spent collecting out of `elapsed`, since the last call.
  void learn(os::Duration collecting, os::Duration elapsed) {
    time_share_.add(os::seconds(collecting), os::seconds(elapsed));
    if (time_share_.get() > high_time_share) factor_ = std::min(factor_ * growth, max_factor);
    if (time_share_.get() < low_time_share) factor_ = std::max(factor_ / shrinkage, min_factor);
  }

  /// The soft limit, and what the machine can `spare`, give way when keeping to them would leave
  /// too little room to work in. The hard `limit` rises above `heap` when regions are trimmed.
  [[nodiscard]] std::size_t regions_for(std::size_t live_regions, std::size_t spare = SIZE_MAX,
                                        std::size_t limit = 0) const {
    const auto wanted = share_of(live_regions, factor_);
    const std::size_t workable = live_regions + live_regions / 4 + few_regions;
    return std::min(std::max(max_, limit),
                    std::max(workable, std::min({soft_, spare, std::max(least_, wanted)})));
  }

  [[nodiscard]] std::size_t initial_regions() const { return initial_; }

 private:
  // Of the live set. With less, tracing dominates; more buys little time for its memory.
  static constexpr double min_factor = 2;
  static constexpr double max_factor = 4;
  static constexpr double low_time_share = 0.03;   ///< Below this, memory matters more.
  static constexpr double high_time_share = 0.10;  ///< Above this, time does.
  static constexpr double growth = 1.15;           ///< For each collection.
  static constexpr double shrinkage = 1.05;        ///< Slower, so that the size does not swing.
  static constexpr std::size_t few_regions = 4;    ///< For eden, survivors and promotion to start.

  std::size_t max_;
  std::size_t soft_;
  std::size_t initial_;
  std::size_t least_;
  double factor_ = 2.5;
  Rate time_share_{low_time_share};
};

/// Old garbage that nothing is pushing out would keep the heap large for ever. Tracing the old
/// generation this seldom costs next to nothing.
template <class Size>
bool old_is_stale(Size allocated_since_trace, Size old, Size capacity) {
  constexpr Size turnovers = 32;  // Of the old generation, or a quarter of the heap if more.
  return allocated_since_trace > turnovers * std::max(old, capacity / 4) && old > capacity / 8;
}

}  // namespace tessera::runtime
