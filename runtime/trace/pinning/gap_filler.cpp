#include "runtime/trace/pinning/gap_filler.hpp"

#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {

GapFiller::GapFiller(Space& space, RegionIndex region, Generation generation, Colour view)
    : space_(space),
      region_(region),
      generation_(generation),
      view_(view),
      done_(space.geometry.start(region)) {
  if (generation == Generation::young) space.landmarks.clear(space.extent_of(region));
}

void GapFiller::keep(Interval run) {
  fill({done_, run.begin});
  done_ = run.end;
  live_ += run.bytes();
  if (generation_ == Generation::old) return;
  const Address from = space_.geometry.address(run.begin, view_);
  for_each_object(from, from + run.bytes(), [&](const Object& object) {
    space_.landmarks.note(space_.geometry.offset(object.address));
  });
}

void GapFiller::fill(Interval gap) {
  if (generation_ == Generation::young) {
    write_filler(space_.geometry.address(gap.begin, view_), gap.bytes());
    if (gap.bytes() >= Holes::least_bytes) holes_.push_back(gap);
    return;
  }
  // No card may be both scanned and copied into, so a hole is whole cards, and they are clean.
  const Interval hole{CardTable::align_up(gap.begin), CardTable::align_down(gap.end)};
  if (hole.begin >= hole.end) return fill_old(space_, gap, view_);
  for (const Interval part : {Interval{gap.begin, hole.begin}, hole, Interval{hole.end, gap.end}})
    fill_old(space_, part, view_);
  space_.cards().clear(hole);
  if (space_.swapped_cards() != nullptr) space_.swapped_cards()->clear(hole);
  holes_.push_back(hole);
}

void GapFiller::finish() {
  Region& region = space_[region_];
  const Offset begin = space_.geometry.start(region_);
  const Offset end = std::max(done_, begin + space_.frames.kept_bytes(region.frame));
  fill({done_, end});
  region.used = end - begin;
  region.live = live_;
  if (generation_ == Generation::young) {
    region.kind = holes_.empty() ? RegionKind::survivor : RegionKind::eden;
    if (!holes_.empty()) region.live = region.age = 0;
  }
  for (const Interval hole : holes_) space_.holes(generation_).add(hole);
}

}  // namespace tessera::runtime
