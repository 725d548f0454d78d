// barrier=scan-flipping, which shows what the load barrier costs after a flip. Every collection is
// full, which leaves nearly all references old and of one colour, which then becomes stale.
// Nothing has moved since, so healing a reference only recolours it.
#pragma once

#include "runtime/collectors/collector.hpp"
#include "runtime/threads/roots/root_tasks.hpp"

namespace tessera::runtime::parallel {

inline Word recoloured(const Space& space, Word old_reference) {
  return space.known_address(space.geometry.offset(Address(old_reference)), Generation::old).raw();
}

/// In a pause, after a full collection.
inline void flip_old_colour(const HeapParts& heap) {
  Space& space = heap.space;
  space.colours.old = space.colours.flipped().old;
  heap.pinning.on_flip(Generation::old);
  RootTasks(heap.safepoints, heap.roots).run_all([&](Word& root) {
    if (space.geometry.refers_to(root, space.geometry.bits(Generation::old)))
      root = recoloured(space, root);
  });
  heap.safepoints.set_masks(space.barrier_masks());
}

inline Word heal_flipped(const Space& space, Word* slot, Word stale) {
  const Word good = recoloured(space, stale);
  // Relaxed: the object is as it was.
  __atomic_compare_exchange_n(slot, &stale, good, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return good;
}

}  // namespace tessera::runtime::parallel
