// The parallel collector's policy: when a full collection is due, and when eden may be large.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/policy/capacity.hpp"
#include "runtime/trace/evacuation/plan.hpp"

namespace tessera::runtime::parallel {

/// The heap just after a collection. Everything is in regions.
struct Snapshot {
  std::size_t capacity;
  std::size_t used;
  std::size_t old;
  std::size_t old_after_full;
  std::size_t allocated_since_full;
  double padded_promotion;  ///< Per young collection.
};

/// Eden shrinks as the old generation grows. Past three quarters of the room that the last full
/// collection left, young collections would come too often to be worth it.
inline bool old_would_overflow(const Snapshot& heap) {
  const std::size_t room = heap.capacity - std::min(heap.capacity, heap.old_after_full);
  const std::size_t with_least_eden = heap.old + room / 4;
  return static_cast<double>(with_least_eden) + heap.padded_promotion >
         static_cast<double>(heap.capacity);
}

inline bool full_is_due(const Snapshot& heap) {
  return old_would_overflow(heap) ||
         old_is_stale(heap.allocated_since_full, heap.old, heap.capacity);
}

struct EdenSurvival {
  explicit EdenSurvival(const EvacuationResult& result) {
    for (const EvacuationResult::Region& region : result.regions) {
      if (region.kind != RegionKind::eden) continue;
      used += region.used;
      live += region.live;
    }
  }

  /// As it is while a program builds its live set.
  [[nodiscard]] bool is_nearly_all() const { return live >= used - used / 8; }

  std::size_t used = 0;
  std::size_t live = 0;
};

}  // namespace tessera::runtime::parallel
