#pragma once

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// What a pause needs to know of a heap whose objects move between pauses.
class MovingHeap {
 public:
  /// Where the object of a reference is now, at the address that it is known by. Moves nothing.
  /// Zero if the reference is stale when none should be.
  [[nodiscard]] virtual Word locate(Word value) const = 0;
  /// Whether a region still has marks, or has yet to be given object starts and cards.
  [[nodiscard]] virtual bool is_unsettled(RegionIndex region) const = 0;
  /// Whether an unsettled region has become old where it is, and so has no object starts yet.
  [[nodiscard]] virtual bool is_being_promoted(RegionIndex region) const = 0;
  /// Whether the objects of an unsettled region are leaving it.
  [[nodiscard]] virtual bool is_emptying(RegionIndex region) const = 0;
  /// Whether marking has just ended without an object that it covered.
  [[nodiscard]] virtual bool was_missed(Offset object) const = 0;

 protected:
  ~MovingHeap() = default;
};

}  // namespace tessera::runtime
