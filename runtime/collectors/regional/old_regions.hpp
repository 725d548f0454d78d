#pragma once

#include "runtime/collectors/regional/policy.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/policy/old_generation.hpp"

namespace tessera::runtime::regional {

/// Measures the old generation for its books, and says how large the heap should be. Only in
/// pauses.
class OldRegions {
 public:
  OldRegions(const Options& options, const Space& space)
      : space_(space), capacity_(options, space.topology.homes().size()) {}

  /// In `seconds`, the program made `allocated` bytes of small objects, of which `promoted` became
  /// old, and `born_old` bytes of large ones.
  void on_evacuated(double allocated, double promoted, double born_old, double seconds) {
    books.on_growth(allocated, promoted, born_old, seconds);
    allocated_since_trace_ += allocated + born_old;
    books.on_shrunk(bytes());
    // Young large objects that only dead old ones referred to go at the first pause after marking.
    live_young_ = std::min(live_young_, aged_large_bytes());
  }
  /// Every old region's `live` has been set. A large object is as costly as its regions.
  void on_traced() {
    live_young_ = aged_large_bytes();
    live_old_ = 0;
    space_.for_each_region([&](RegionIndex at, const Region& region) {
      if (!region.is_old()) return;
      // What lies above the top at mark start was not traced, and may be dead.
      live_old_ += region.is_large()
                       ? space_.extent_of(at).bytes()
                       : region.live - (space_.marks_are_final ? region.used - region.mark_top : 0);
    });
    allocated_since_trace_ = 0;
  }
  void on_reclaimed() { books.on_reclaimed(bytes(), live_bytes()); }
  void on_time_spent(os::Duration collecting, os::Duration elapsed) {
    capacity_.learn(collecting, elapsed, space_.geometry.regions_for(live_old_ + live_young_));
    capacity_.expect_concurrent(books.growth_in_cycle(live_bytes()));
  }

  [[nodiscard]] double bytes() const {
    return real(space_.geometry.bytes_of(space_.old_regions()) + aged_large_bytes());
  }
  [[nodiscard]] double live_bytes() const { return real(live_old_ + live_young_); }

  /// In regions, when `wanted` more are about to be allocated.
  [[nodiscard]] std::size_t capacity(std::size_t wanted = 0) const {
    return capacity_.regions_for(space_.geometry.regions_for(live_old_ + live_young_) + wanted,
                                 space_.service.limit(), space_.frames.limit());
  }
  [[nodiscard]] double capacity_bytes() const { return real(space_.geometry.bytes_of(capacity())); }

  [[nodiscard]] double threshold(double next_eden_bytes) const {
    return books.threshold({bytes(), capacity_bytes(), allocated_since_trace_, next_eden_bytes});
  }

  OldGeneration books{{.promoted_share = 0.5, .seconds_per_byte = 2e-9, .density = live_threshold}};

 private:
  /// A large object that stays young is as good as old once it has survived: if a dead old object
  /// refers to it, only a cycle can free it.
  [[nodiscard]] std::size_t aged_large_bytes() const {
    std::size_t total = 0;
    space_.for_each_region([&](RegionIndex at, const Region& region) {
      if (region.kind == RegionKind::large_young && region.age > 0)
        total += space_.extent_of(at).bytes();
    });
    return total;
  }

  const Space& space_;
  Capacity capacity_;
  std::size_t live_old_ = 0;
  std::size_t live_young_ = 0;
  double allocated_since_trace_ = 0;
};

}  // namespace tessera::runtime::regional
