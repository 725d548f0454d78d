// What a collector asks of an evacuation, and what it learns from one.
#pragma once

#include <cstdint>
#include <span>

#include "os/metadata.hpp"
#include "runtime/events/records.hpp"
#include "runtime/memory/region.hpp"
#include "runtime/objects/header.hpp"

namespace tessera::runtime {

class FreeRuns;

/// What happens to the live objects of a region.
enum class Fate : std::uint8_t {
  untouched,  ///< Not in the collection set.
  copied,     ///< Any that are pinned or find no room stay, and so does the region.
  kept_young,
  kept_old,
};

struct PlannedRegion {
  RegionIndex region;
  Fate fate;
};

struct EvacuationPlan {
  /// Every young region, and any old ones that have a complete remembered set.
  os::Vector<PlannedRegion> regions;
  unsigned tenuring_threshold = 0;  ///< An object that has survived this often is promoted.
  std::size_t survivor_bytes = 0;   ///< What overflows this is promoted too.
  std::size_t workers = 1;
  std::size_t expected_bytes = 0;  ///< To be copied. Only for sizing buffers.
  bool may_continue = false;       ///< More old regions may be evacuated later in the same pause.
  bool reuses_young_gaps = true;   ///< Those between pinned objects become holes.
  /// If set, old copies are sorted by size and fill these runs first. Only on one node.
  FreeRuns* free_runs = nullptr;
  /// The large objects that the remembered sets watch. Any that nothing reaches are freed if the
  /// plan `judges_watched`, for which the old generation's pinned objects must have been found.
  os::Vector<RegionIndex> watched{};
  bool judges_watched = false;
  std::span<Word> samples{};  ///< Young objects. Those that do not survive are set to null.
};

static_assert(AgeTable().size() == Header::max_age + 1);

struct EvacuationResult {
  struct Region {
    RegionKind kind;  ///< Before the evacuation.
    Fate fate;
    std::size_t used;
    std::size_t live_before;  ///< Zero unless an earlier trace left the region in place.
    std::size_t live;
  };

  os::Vector<Region> regions;  ///< In the plan's order.
  AgeTable ages{};
  std::size_t copied_bytes = 0;
  std::size_t promoted_bytes = 0;
  std::size_t objects = 0;            ///< Small ones that were copied or kept.
  std::size_t large_bytes_freed = 0;  ///< The regions of watched objects.
  std::size_t roots = 0;              ///< An upper bound.
  std::size_t weak_entries = 0;
  std::size_t weak_entries_left = 0;  ///< That still have a young reference.
  std::size_t cards = 0;
  std::size_t slots_on_cards = 0;  ///< That pointed into the collection set, roughly.
  std::size_t slots = 0;           ///< From remembered sets.
  std::size_t cards_left = 0;      ///< Dirty afterwards, for references to survivors.
  bool failed = false;             ///< Some object found no room.
};

}  // namespace tessera::runtime
