#pragma once

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/marking.hpp"
#include "runtime/collectors/concurrent/policy.hpp"
#include "runtime/policy/tenuring.hpp"

namespace tessera::runtime::concurrent {

/// Decides, after a generation's marking, what becomes of each region that it covered.
class Selector {
 public:
  Selector(const HeapParts& heap, Marking& marking, Relocator& relocator);

  enum class Aim : std::uint8_t {
    usual,
    crowded,    ///< Fuller regions are worth emptying.
    thorough,   ///< Nearly all are, and every young object is promoted.
    desperate,  ///< The same, for an allocation that would fail: so is any with some garbage.
    promoting,  ///< Every young region is promoted in place, which needs no room.
  };
  struct Selection {
    os::Vector<Move> moves;
    unsigned tenuring = 0;
    std::size_t live_bytes = 0;
  };
  /// Frees the dead young regions at once, and leaves the moves without their forwarding tables.
  /// For the thread that drives the cycles, outside pauses.
  Selection select(Generation generation, Aim aim);

 private:
  struct Survey;
  Survey survey(Generation generation, Selection& selection, bool learns);
  Move leave(Generation generation, RegionIndex at, unsigned tenuring);

  const HeapParts heap_;
  Space& space_;
  Marking& marking_;
  Relocator& relocator_;
  Tenuring tenuring_;
  std::size_t long_lived_cycles_ = 0;
};

}  // namespace tessera::runtime::concurrent
