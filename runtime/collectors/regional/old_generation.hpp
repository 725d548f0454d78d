#pragma once

#include <atomic>

#include "runtime/collectors/regional/policy.hpp"
#include "runtime/policy/capacity.hpp"
#include "runtime/memory/space.hpp"

namespace tessera::runtime::regional {

/// The books of the old generation: how fast it grows, how much of it is live, how long a cycle
/// takes, and so how large the heap should be and when marking should start. Only in pauses.
class OldGeneration {
 public:
  OldGeneration(const Options& options, const Space& space)
      : space_(space), capacity_(options, space.topology.homes().size()) {}

  /// In `seconds`, the program made `allocated` bytes of small objects, of which `promoted` became
  /// old, and `born_old` bytes of large ones.
  void on_evacuated(double allocated, double promoted, double born_old, double seconds) {
    promoted_share_.add(promoted, allocated);
    growth_.add(promoted + born_old, seconds);
    allocated_since_trace_ += allocated + born_old;
    left_over_ = std::min(left_over_, bytes());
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
  void on_cycle_start() { bytes_at_start_ = bytes(); }
  void on_rebuilt(double cycle_seconds) { seconds_per_byte_.add(cycle_seconds, bytes_at_start_); }
  /// A cycle or a full collection has reclaimed all it will. What was promoted meanwhile may be
  /// dead already, so it does not count as left over.
  void on_reclaimed() { left_over_ = std::min(bytes(), live_bytes() / live_threshold); }
  void on_time_spent(os::Duration collecting, os::Duration elapsed) {
    capacity_.learn(collecting, elapsed);
  }

  [[nodiscard]] double bytes() const {
    return real(space_.geometry.bytes_of(space_.old_regions()) + aged_large_bytes());
  }
  [[nodiscard]] double live_bytes() const { return real(live_old_ + live_young_); }
  [[nodiscard]] double promoted_share() const { return std::min(promoted_share_.get(), 1.0); }
  [[nodiscard]] double cycle_seconds() const { return seconds_per_byte_.get() * bytes(); }

  /// In regions, when `wanted` more are about to be allocated.
  [[nodiscard]] std::size_t capacity(std::size_t wanted = 0) const {
    return capacity_.regions_for(space_.geometry.regions_for(live_old_ + live_young_) + wanted,
                                 space_.service.limit(), space_.frames.limit());
  }
  [[nodiscard]] double capacity_bytes() const { return real(space_.geometry.bytes_of(capacity())); }

  [[nodiscard]] double threshold(double next_eden_bytes) const {
    const double old = bytes();
    if (old_is_stale(allocated_since_trace_, old, capacity_bytes())) return 0;
    return marking_threshold({capacity_bytes(), left_over_, growth_.get(), cycle_seconds(),
                              next_eden_bytes * promoted_share()});
  }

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
  Rate promoted_share_{0.5};
  Rate growth_;
  Rate seconds_per_byte_{2e-9};
  std::size_t live_old_ = 0;
  std::size_t live_young_ = 0;
  double left_over_ = 0;
  double bytes_at_start_ = 0;
  double allocated_since_trace_ = 0;
};

}  // namespace tessera::runtime::regional
