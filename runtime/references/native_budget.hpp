#pragma once

#include <atomic>
#include <optional>

#include "runtime/heap/address.hpp"

namespace tessera::runtime {

/// Counts memory that objects own outside the heap, and says when its growth calls for a
/// collection. Growth is measured from the lowest point since the last call, so what a collection
/// frees makes no room for the next to be put off.
class NativeBudget {
 public:
  static constexpr std::size_t least_step = 32 * mib;

  void add(std::size_t bytes) { bytes_ += bytes; }

  /// Returns the generation, if any, that the caller should now have collected.
  std::optional<Generation> take_due(std::size_t committed) {
    const std::size_t now = bytes_;
    // A collection's cost grows with the heap, and so does what it must be worth.
    const std::size_t step = std::max(least_step, committed / 4);
    const auto passes = [&](std::atomic<std::size_t>& floor, std::size_t factor) {
      std::size_t seen = floor;
      return now > factor * (seen + step) && floor.compare_exchange_strong(seen, now);
    };
    const bool young = passes(young_floor_, 1);
    if (passes(old_floor_, 2)) return Generation::old;
    return young ? std::optional(Generation::young) : std::nullopt;
  }

  void remove(std::size_t bytes) noexcept {
    const std::size_t now = bytes_ -= bytes;
    for (std::atomic<std::size_t>* floor : {&young_floor_, &old_floor_}) {
      std::size_t seen = *floor;
      while (now < seen && !floor->compare_exchange_weak(seen, now)) {
      }
    }
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::atomic<std::size_t> bytes_{0};
  std::atomic<std::size_t> young_floor_{0};
  std::atomic<std::size_t> old_floor_{0};
};

}  // namespace tessera::runtime
