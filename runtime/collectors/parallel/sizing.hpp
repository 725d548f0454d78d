// The parallel collector's policy: how big eden is, and when a full collection is due.
#pragma once

#include <algorithm>
#include <cstddef>

#include "os/function_ref.hpp"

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
  return static_cast<double>(heap.old + room / 4) + heap.padded_promotion >
         static_cast<double>(heap.capacity);
}

/// Old garbage that nothing is pushing out would keep the heap large for ever. A full collection
/// this seldom costs next to nothing.
inline bool old_is_stale(const Snapshot& heap) {
  return heap.allocated_since_full > 32 * std::max(heap.old, heap.capacity / 4) &&
         heap.old > heap.capacity / 8;
}

inline bool full_is_due(const Snapshot& heap) {
  return old_would_overflow(heap) || old_is_stale(heap);
}

/// The largest eden that fits in `room` together with the regions that its survivors need.
inline std::size_t largest_eden(std::size_t room,
                                os::FunctionRef<std::size_t(std::size_t eden)> reserve_for) {
  std::size_t fits = std::min<std::size_t>(room, 1);
  for (std::size_t too_big = room + 1; fits + 1 < too_big;) {
    const std::size_t middle = (fits + too_big) / 2;
    (middle + reserve_for(middle) <= room ? fits : too_big) = middle;
  }
  return fits;
}

}  // namespace tessera::runtime::parallel
