#pragma once

#include "runtime/memory/space.hpp"

namespace tessera::runtime {

/// Tidies a region that has been left to its pinned objects, and perhaps to some others. It makes
/// the gaps between them fillers, and those that are large enough holes.
class GapFiller {
 public:
  /// The region is or becomes `generation`'s, and is written through `view`.
  GapFiller(Space& space, RegionIndex region, Generation generation, Colour view);

  /// For each run of objects that stay, in ascending order.
  void keep(Interval run);
  /// From now on other threads may use the holes.
  void finish();

 private:
  void fill(Interval gap);

  Space& space_;
  const RegionIndex region_;
  const Generation generation_;
  const Colour view_;
  Offset done_;
  std::size_t live_ = 0;
  os::Vector<Interval> holes_;
};

}  // namespace tessera::runtime
