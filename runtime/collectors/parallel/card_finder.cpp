#include "runtime/collectors/parallel/card_finder.hpp"

#include <algorithm>

#include "runtime/objects/object.hpp"

namespace tessera::runtime::parallel {

CardFinder::CardFinder(const Space& space, Barrier barrier) : space_(space) {
  if (barrier != Barrier::kernel) return;
  tracker_.emplace();
  const Interval frames{Offset(), Offset(space.geometry.bytes_of(space.geometry.frames))};
  for (const Colour colour : {Colour::old0, Colour::old1}) tracker_->watch(in_view(frames, colour));
}

os::Range CardFinder::in_view(Interval heap, Colour colour) const {
  return {reinterpret_cast<Word>(memory_at(space_.geometry.address(heap.begin, colour))),
          heap.bytes()};
}

os::Vector<Interval> CardFinder::old_runs() const {
  os::Vector<Interval> runs;
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (!region.is_old()) return;
    if (region.is_large() && !Object(space_.address_of(space_.geometry.start(at))).has_slots())
      return;
    const Interval extent = space_.extent_of(at);
    if (runs.empty() || runs.back().end != extent.begin) runs.push_back(extent);
    runs.back().end = extent.end;
  });
  return runs;
}

void CardFinder::dirty(Interval heap) const {
  while (heap.begin < heap.end) {
    const RegionIndex at = space_.geometry.region(heap.begin);
    const Offset next = std::min(heap.end, space_.geometry.start(at + 1));
    const Offset end = std::min(next, space_.objects_of(space_[at].head).end);
    for (Offset card = heap.begin; card < end; card += card_bytes) {
      space_.cards().set(card, Card::dirty);
    }
    heap.begin = next;
  }
}

void CardFinder::dirty_cards() const {
  for (const Interval run : old_runs()) {
    if (!tracker_) {
      dirty(run);
      continue;
    }
    const os::Range view = in_view(run, space_.colours.old);
    tracker_->for_each_written(view, [&](os::Range pages) {
      const Offset begin = run.begin + (pages.begin - view.begin);
      dirty({begin, begin + pages.bytes});
    });
  }
}

void CardFinder::forget_writes() const {
  for (const Interval run : old_runs()) tracker_->protect(in_view(run, space_.colours.old));
}

}  // namespace tessera::runtime::parallel
