#pragma once

#include <algorithm>
#include <atomic>

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Counts memory that objects own outside the heap, and says when its growth calls for a
/// collection. Growth is measured from a *floor*, which is what was alive at the last collection
/// as far as that is known, so garbage that waits for its cleanup never puts the next one off.
class NativeBudget {
 public:
  static constexpr std::size_t least_step = 32 * mib;  ///< Less is not worth a collection.

  /// A collection's cost grows with the heap, and so does what it must be worth.
  static std::size_t step_for(std::size_t committed) { return std::max(least_step, committed / 4); }

  void add(std::size_t bytes) {
    bytes_ += bytes;
    added_ += bytes;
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

  /// Whether a step has been added since the last collection, and the total has grown by as much.
  /// Once it has, that holds until `settle`.
  bool has_grown(std::size_t step) {
    if (!has_grown_ && added_ > step && bytes_ > young_floor_ + step) has_grown_ = true;
    return has_grown_;
  }
  /// Whether the total has gone on growing since an old collection was last called for.
  [[nodiscard]] bool outruns_old_collection(std::size_t step) const {
    return bytes_ > old_floor_ + 2 * step;
  }
  /// When the last collection's cleanups have run. Returns the
  /// generation that the caller should now have collected.
  Generation settle(std::size_t step) {
    const std::size_t now = bytes_;
    const std::size_t fresh = std::min(now, added_.exchange(0));
    has_grown_ = false;
    young_floor_ = now - fresh;
    if (now > 2 * (old_floor_ + step)) {
      old_floor_ = now;
      return Generation::old;
    }
    return Generation::young;
  }

 private:
  std::atomic<std::size_t> bytes_{0};
  std::atomic<std::size_t> added_{0};  ///< Since the last `settle`.
  std::atomic<std::size_t> young_floor_{0};
  std::atomic<std::size_t> old_floor_{0};
  std::atomic<bool> has_grown_{false};
};

}  // namespace tessera::runtime
