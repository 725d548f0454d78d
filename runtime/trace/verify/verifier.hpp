#pragma once

#include "runtime/memory/address.hpp"
#include "runtime/trace/traced_heap.hpp"

namespace tessera::runtime {

/// What the verifier needs to know of a heap whose objects move between pauses.
class MovingHeap {
 public:
  /// Where the object of a reference is now, in its present colour. Moves nothing. Zero if the
  /// reference is stale when none should be.
  [[nodiscard]] virtual Word locate(Word value) const = 0;
  /// Whether a region still has marks, or has yet to be given object starts and cards.
  [[nodiscard]] virtual bool is_unsettled(RegionIndex region) const = 0;
  /// Whether marking has just ended without an object that it covered.
  [[nodiscard]] virtual bool was_missed(Offset object) const = 0;

 protected:
  ~MovingHeap() = default;
};

/// Checks a stopped heap against the invariants in docs/architecture.md and its collector's page.
/// If one is broken, names it and aborts.
/// `is_in_any_heap` says whether a value refers to an object of some heap of the process.
void verify_heap(const TracedHeap& heap, const MovingHeap* moving, bool (*is_in_any_heap)(Word));

}  // namespace tessera::runtime
