#pragma once

#include <cstdint>

#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// Says when a program that allocates too little to cause collections should get one all the same.
/// Nothing tells the heap that a program has dropped its data, so the signs are that it has gone
/// quiet, and that it has done something since the last such collection.
class IdleRule {
 public:
  /// A program is quiet when it allocates less than this share of the heap in use in `quiet_time`.
  static constexpr double trickle_share = 1.0 / 8;
  /// After a collection the next waits this many times its length, and `backoff` times as long
  /// again for each in a row that has freed next to nothing. So a program that keeps all its data
  /// and never quite stops soon pays nothing that can be measured.
  static constexpr double spacing = 5;
  static constexpr double backoff = 4;
  /// Next to nothing, as a share of the heap in use, beyond the trickle itself.
  static constexpr double fruitful_share = 1.0 / 16;

  struct Sample {
    os::Instant time;
    std::uint64_t allocated_bytes;
    std::size_t used_bytes;
  };

  IdleRule(os::Duration quiet_time, os::Instant now)
      : quiet_time_(quiet_time), window_start_(now) {}

  /// Something may have died with no allocation.
  void on_change() { has_changed_ = true; }

  /// Call it a few times in each `quiet_time`.
  bool is_due(const Sample& heap) {
    const bool is_busy =
        real(heap.allocated_bytes - window_allocated_) > trickle_share * real(heap.used_bytes);
    if (!is_busy && heap.time - window_start_ < quiet_time_) return false;
    window_start_ = heap.time;
    window_allocated_ = heap.allocated_bytes;
    if (is_busy) {
      factor_ = spacing;
      not_before_ = heap.time;
    }
    return !is_busy && heap.time >= not_before_ &&
           (has_changed_ || heap.allocated_bytes != collected_at_);
  }

  void on_collected(const Sample& before, const Sample& after) {
    const double freed = real(before.used_bytes) - real(after.used_bytes) -
                         real(before.allocated_bytes - collected_at_);
    const bool is_fruitful = freed > fruitful_share * real(before.used_bytes);
    if (is_fruitful) factor_ = spacing;
    not_before_ = after.time + share_of(after.time - before.time, factor_);
    if (!is_fruitful) factor_ *= backoff;
    collected_at_ = before.allocated_bytes;
    has_changed_ = false;
  }

 private:
  os::Duration quiet_time_;
  os::Instant window_start_;
  std::uint64_t window_allocated_ = 0;
  std::uint64_t collected_at_ = 0;  ///< What had been allocated by the last such collection.
  bool has_changed_ = false;
  double factor_ = spacing;
  os::Instant not_before_{};
};

}  // namespace tessera::runtime
