#pragma once

#include "runtime/safepoints/pause.hpp"

namespace tessera::runtime {

struct CompactionGoal {
  /// Of the room that would be free in a heap of this size, an eighth may be left as dead wood.
  /// Zero asks for all the room there is.
  std::size_t capacity_bytes = 0;
};

/// The full collection: marks the whole heap and compacts it in place, in parallel, needing no free
/// region. Afterwards every object is old and every card clean. The live map must be clear,
/// and the remembered sets empty.
/// Returns the live bytes.
std::size_t compact_heap(Runtime& runtime, Pause& pause, CompactionGoal goal);

}  // namespace tessera::runtime
