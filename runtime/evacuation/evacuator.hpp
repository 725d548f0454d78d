#pragma once

#include "runtime/evacuation/plan.hpp"
#include "runtime/marking/live_counts.hpp"
#include "runtime/safepoints/pause.hpp"

namespace tessera::runtime {

struct CopyContext;

/// Evacuates a collection set in a pause: copies its live objects, or keeps them in place, and
/// frees the regions that this empties. It cannot fail: an object that finds no room stays.
class Evacuator {
 public:
  explicit Evacuator(Runtime& runtime);

  EvacuationResult evacuate(Pause& pause, const EvacuationPlan& plan);

 private:
  void copy_reachable(CopyContext& context, const EvacuationPlan& plan, EvacuationResult& result);
  void dispose_of_regions(const EvacuationPlan& plan, EvacuationResult& result);
  void tidy(RegionIndex at);

  Runtime& runtime_;
  Space& space_;
  os::Vector<Fate> fates_;
  LiveCounts live_;
};

}  // namespace tessera::runtime
