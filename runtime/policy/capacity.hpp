#pragma once

#include <algorithm>
#include <cstddef>

#include "os/clock.hpp"
#include "runtime/events/units.hpp"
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
        initial_(nodes * std::max<std::size_t>(4, initial_bytes / options.region)),
        least_(options.pretouch ? max_ : initial_) {}

  /// Takes the time spent collecting out of `elapsed`, since the last call.
  void learn(os::Duration collecting, os::Duration elapsed) {
    collecting_ = 0.7 * collecting_ + os::seconds(collecting);
    elapsed_ = 0.7 * elapsed_ + os::seconds(elapsed);
    if (collecting_ > 0.10 * elapsed_) factor_ = std::min(factor_ * 1.15, max_factor);
    if (collecting_ < 0.03 * elapsed_) factor_ = std::max(factor_ / 1.05, min_factor);
  }

  /// The soft limit, and what the machine can `spare`, give way when keeping to them would leave
  /// too little room to work in. The hard `limit` rises above `heap` when regions are trimmed.
  [[nodiscard]] std::size_t regions_for(std::size_t live_regions, std::size_t spare = SIZE_MAX,
                                        std::size_t limit = 0) const {
    const auto wanted = static_cast<std::size_t>(static_cast<double>(live_regions) * factor_);
    const std::size_t workable = live_regions + live_regions / 4 + 4;
    return std::min(std::max(max_, limit),
                    std::max(workable, std::min({soft_, spare, std::max(least_, wanted)})));
  }

  [[nodiscard]] std::size_t initial_regions() const { return initial_; }

 private:
  static constexpr double min_factor = 2;
  static constexpr double max_factor = 4;

  std::size_t max_;
  std::size_t soft_;
  std::size_t initial_;
  std::size_t least_;
  double factor_ = 2.5;
  double collecting_ = 0;
  double elapsed_ = 0;
};

/// Old garbage that nothing is pushing out would keep the heap large for ever. Tracing the old
/// generation this seldom costs next to nothing.
template <class Size>
bool old_is_stale(Size allocated_since_trace, Size old, Size capacity) {
  return allocated_since_trace > 32 * std::max(old, capacity / 4) && old > capacity / 8;
}

}  // namespace tessera::runtime
