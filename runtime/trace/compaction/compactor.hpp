#pragma once
#include "runtime/trace/traced_heap.hpp"

namespace tessera::runtime {

struct CompactionGoal {
  /// Of the room that would be free in a heap of this size, an eighth may be left as dead wood.
  /// Zero asks for all the room there is.
  std::size_t capacity_bytes = 0;
  /// Every reference changes colour, so that a stale one faults even if its object did not move.
  bool flips = false;
};

struct CompactionResult {
  std::size_t live_bytes;
  std::size_t moved_bytes;
};

/// The full collection: marks the whole heap and compacts it in place, in parallel, needing no free
/// region. Afterwards every object is old, except in regions that pinned objects keep young. The
/// live map must be clear, the remembered sets empty, and the pinned objects found.
CompactionResult compact_heap(const TracedHeap& heap, PauseAccount& pause, CompactionGoal goal);

}  // namespace tessera::runtime
