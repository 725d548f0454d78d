#include "runtime/trace/walk/frozen_heap.hpp"

namespace tessera::runtime {

void FrozenHeap::freeze() {
  const os::MayFail may_fail;
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    const std::size_t used = region.used;
    regions_.push_back(at);
    for (std::size_t part = 0; part < space_.span_of(at); ++part) {
      const std::size_t before = geometry_.bytes_of(part);
      extents_[index(at + part)] = {places_ + before / word_bytes, used - before};
    }
    places_ += round_up(used / word_bytes, PlaceSet::word_bits);
  });
  log_ = std::make_unique<UndoLog>(places_);
  // For `only-frozen-objects`. The next collection finds the holes again.
  space_.holes(Generation::young).clear();
}

}  // namespace tessera::runtime
