#pragma once

#include "runtime/memory/moving_heap.hpp"
#include "runtime/trace/traced_heap.hpp"

namespace tessera::runtime {

/// Checks a stopped heap against the invariants in docs/architecture.md and its collector's page.
/// If one is broken, names it and aborts.
/// `is_in_any_heap` says whether a value refers to an object of some heap of the process.
void verify_heap(const TracedHeap& heap, const MovingHeap* moving, bool (*is_in_any_heap)(Word));

}  // namespace tessera::runtime
