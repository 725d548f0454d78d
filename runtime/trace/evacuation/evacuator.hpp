#pragma once

#include <atomic>
#include <optional>

#include "runtime/trace/evacuation/plan.hpp"
#include "runtime/trace/marking/live_counts.hpp"
#include "runtime/trace/traced_heap.hpp"

namespace tessera::runtime {

class Space;

/// Evacuates a collection set in a pause: copies its live objects, or keeps them in place, and
/// frees the regions that this empties. It cannot fail: an object that finds no room stays. The
/// pinned objects of each generation in the set must have been found in this pause.
class Evacuator {
 public:
  explicit Evacuator(const TracedHeap& heap);

  EvacuationResult evacuate(PauseAccount& pause, const EvacuationPlan& plan);
  /// Evacuates old regions alone, after an evacuation in this pause that said it may continue.
  EvacuationResult evacuate_more(PauseAccount& pause, const EvacuationPlan& plan);

  /// For tests: lets copying have only so many more cards' worth of room, or lifts that limit.
  void ration_room(std::optional<std::ptrdiff_t> pieces) {
    ration_ = pieces.value_or(0);
    rationed_ = pieces.has_value();
  }

 private:
  struct Sources;
  enum class Round : bool { first, later };

  EvacuationResult run(PauseAccount& pause, const EvacuationPlan& plan, Round round);
  void merge_sources(const EvacuationPlan& plan, Round round, Sources& sources);
  void copy_reachable(const EvacuationPlan& plan, Round round, Sources& sources,
                      EvacuationResult& result);
  [[nodiscard]] bool has_reached(Word value, const EvacuationPlan& plan) const;
  void dispose_of_regions(const EvacuationPlan& plan, EvacuationResult& result);
  void tidy(RegionIndex at, bool reuses_gaps);
  void list_cards(const EvacuationPlan& plan, Sources& sources) const;
  bool list_cards_of_reached(Sources& sources) const;
  void free_unreached(const EvacuationPlan& plan, EvacuationResult& result);
  [[nodiscard]] std::span<const PinnedObject> pinned_in(RegionIndex at) const;

  const TracedHeap heap_;
  Space& space_;
  os::ZeroedVector<Fate> fates_;
  LiveCounts live_;
  os::Vector<Address>
      deferred_;  ///< Slots of this pause's survivors that point to tracked regions.
  std::atomic<bool> rationed_{false};
  std::atomic<std::ptrdiff_t> ration_{0};
};

}  // namespace tessera::runtime
