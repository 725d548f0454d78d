#pragma once

#include "runtime/collectors/regional/policy.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/policy/old_generation.hpp"
#include "runtime/trace/evacuation/free_runs.hpp"

namespace tessera::runtime::regional {

/// Measures the old generation for its books, and says how large each generation should be.
/// Only in pauses.
class OldRegions {
 public:
  OldRegions(const Options& options, const Space& space, const FreeRuns& runs)
      : space_(space), runs_(runs), capacity_(options, space.topology.homes().size(), old_rule) {}

  /// In `seconds`, the program made `allocated` bytes of young objects, of which `promoted` became
  /// old, and `born_old` bytes of others.
  void on_evacuated(double allocated, double promoted, double born_old, double seconds) {
    books.on_growth(allocated, promoted, born_old, seconds);
    allocated_since_trace_ += allocated + born_old;
    books.on_shrunk(bytes());
    // Young large objects that only dead old ones referred to go at the first pause after marking.
    live_young_ = std::min(live_young_, aged_large_bytes());
  }
  /// Every old region's `live` has been set. A large object is as costly as its regions.
  /// `refilled` bytes of that were put into free runs after the trace began.
  void on_traced(std::size_t refilled = 0) {
    live_young_ = aged_large_bytes();
    live_old_ = 0;
    space_.for_each_region([&](RegionIndex at, const Region& region) {
      if (!region.is_old()) return;
      // What lies above the top at mark start was not traced, and may be dead.
      live_old_ += region.is_large()
                       ? space_.extent_of(at).bytes()
                       : region.live - (space_.marks_are_final ? region.used - region.mark_top : 0);
    });
    live_old_ -= refilled;
    allocated_since_trace_ = 0;
  }
  void on_reclaimed() {
    books.on_reclaimed(bytes(), live_bytes());
    footprint_left_ = footprint();
  }
  /// A pause took `collecting` of the time `elapsed` since the last, for so large an eden.
  void on_time_spent(os::Duration collecting, os::Duration elapsed, double eden_bytes) {
    constexpr double needless_share = 0.25;  // Of what is promoted: it would die in a larger eden.
    const double dying = eden_bytes * (1 - (1 - needless_share) * books.promoted_share());
    young_in_flight_.add(dying * os::seconds(collecting), os::seconds(elapsed));
    capacity_.expect_concurrent(books.growth_in_cycle(live_bytes()));
  }
  void on_cycle_start() {
    books.on_cycle_start(bytes());
    footprint_at_start_ = footprint();
  }

  /// What its regions take.
  [[nodiscard]] double footprint() const {
    return real(space_.geometry.bytes_of(space_.old_regions()) + aged_large_bytes());
  }
  /// The same, less the free runs in them.
  [[nodiscard]] double bytes() const { return std::max(0.0, footprint() - real(runs_.bytes())); }
  /// Whether it has gone on taking regions past the capacity, as when the runs suit no new object.
  [[nodiscard]] bool is_overgrown() const {
    constexpr double least_growth_share = 0.25;  // Of the room, or cycles would never stop.
    const double room = std::max(0.0, capacity_bytes() - live_bytes());
    return footprint() > std::max(capacity_bytes(), footprint_left_ + least_growth_share * room);
  }
  [[nodiscard]] double live_bytes() const { return real(live_old_ + live_young_); }

  /// For the old generation, in regions, when `wanted` more are about to be allocated.
  [[nodiscard]] std::size_t capacity(std::size_t wanted = 0) const {
    return capacity_.is_fixed() ? most_regions(wanted)
                                : std::min(most_regions(wanted), wanted_regions() + wanted);
  }
  [[nodiscard]] double capacity_bytes() const { return real(space_.geometry.bytes_of(capacity())); }

  /// How many more regions eden and its copies may take, when it has `in_eden` already. That does
  /// not shrink as the old generation fills, or objects would be promoted ever younger.
  [[nodiscard]] std::size_t young_regions(std::size_t in_eden, std::size_t wanted) const {
    const std::size_t used = space_.used_regions();
    const std::size_t left = most_regions(wanted) - std::min(most_regions(wanted), used);
    const std::size_t earned =
        regions_for(capacity_.young_room(live_bytes(), young_in_flight_.get())) + open_regions;
    // A heap that is over its soft limit goes on growing until a cycle has shown what is live.
    const std::size_t least = used / overgrowth_parts;
    return std::max(std::min(left, capacity_.is_fixed() ? left : wanted + less(earned, in_eden)),
                    less(least, in_eden));
  }

  [[nodiscard]] double threshold(double next_eden_bytes) const {
    // Regions that stay whatever it does may as well be filled first.
    const double held = std::min(footprint_left_, live_bytes() + refillable_bytes());
    return books.threshold({.bytes = bytes(),
                            .capacity = std::max(capacity_bytes(), held),
                            .allocated_since_trace = allocated_since_trace_,
                            .next_young = next_eden_bytes,
                            .may_overrun = capacity() < share_of(most_regions(0), safe_share)});
  }

  /// The size that pacing keeps its footprint under, when a cycle is late.
  [[nodiscard]] double overrun_bytes() const {
    constexpr double overrun_share = 0.2;     // Of the spare room.
    constexpr double least_bytes = 32 * mib;  // Or a program that is starting would be held back.
    return std::max(capacity_bytes(), footprint_at_start_) +
           overrun_share * capacity_.spare_for(std::max(footprint_at_start_, least_bytes));
  }

  /// How much dead space may stay after a cycle, if it is to be filled again as free runs.
  [[nodiscard]] double refillable_bytes() const {
    constexpr double tolerance = 1.25;  // A mixed phase needs a scan of the whole generation.
    const double safe = safe_share * real(space_.geometry.bytes_of(most_regions(0)));
    return std::max(0.0,
                    std::min(tolerance * (capacity_bytes() - live_bytes()), safe - live_bytes()));
  }

  OldGeneration books{{.promoted_share = 0.5, .seconds_per_byte = 2e-9, .density = live_threshold}};

 private:
  /// Less than the other collectors have, since the young generation's room comes on top.
  static constexpr RoomRule old_rule{.time_price = 2.5, .least_share = 1.0 / 8, .most_share = 0.5};
  static constexpr std::size_t open_regions = 1;  ///< In each generation, that copies have begun.
  static constexpr std::size_t overgrowth_parts = 16;
  /// Of a limit. Dead space past it would leave too little for eden and for large objects.
  static constexpr double safe_share = 0.75;

  static std::size_t less(std::size_t from, std::size_t part) {
    return from - std::min(from, part);
  }
  [[nodiscard]] std::size_t regions_for(double bytes) const {
    return space_.geometry.regions_for(static_cast<std::size_t>(bytes));
  }
  [[nodiscard]] std::size_t wanted_regions() const {
    return regions_for(live_bytes() + capacity_.spare_for(live_bytes())) + open_regions;
  }
  [[nodiscard]] std::size_t most_regions(std::size_t wanted) const {
    return capacity_.most_regions(regions_for(live_bytes()) + wanted, space_.service.limit(),
                                  space_.frames.limit());
  }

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
  const FreeRuns& runs_;
  Capacity capacity_;
  Rate young_in_flight_{0, 0.9};
  double footprint_at_start_ = 0;  ///< Of the last cycle.
  double footprint_left_ = 0;      ///< By it.
  std::size_t live_old_ = 0;
  std::size_t live_young_ = 0;
  double allocated_since_trace_ = 0;
};

}  // namespace tessera::runtime::regional
