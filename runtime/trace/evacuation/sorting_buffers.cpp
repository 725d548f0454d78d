#include "runtime/trace/evacuation/sorting_buffers.hpp"

namespace tessera::runtime {

SortingBuffers::~SortingBuffers() {
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) retire(lane);
}

CopyRoom* SortingBuffers::refill(std::size_t bytes) {
  if (bytes <= most_small_bytes) {
    constexpr std::size_t packs_well = kib;  // A shorter run would scatter them among other sizes.
    const std::size_t lane = index(small_kind(bytes));
    const auto run = cache_.take(std::uint64_t{1} << lane | kinds_that_hold(packs_well));
    return move_on(lane, run ? run : take_piece(lanes_[lane], bytes));
  }
  if (const auto run = cache_.take(kinds_that_hold(bytes))) return move_on(fitted, run);
  // Apart, so that the objects which do fit a run go on using runs.
  Lane& lane = lanes_[overflow];
  return lane.holds(bytes) ? &lane : move_on(overflow, take_piece(lane, bytes));
}

CopyRoom* SortingBuffers::move_on(std::size_t lane, std::optional<Interval> room) {
  if (!room) return nullptr;
  retire(lane);
  lanes_[lane].begin = room->begin;
  lanes_[lane].open(space_.geometry.address(room->begin, space_.writable(space_.colours.old)),
                    room->bytes());
  return &lanes_[lane];
}

std::optional<Interval> SortingBuffers::take_piece(Lane& lane, std::size_t bytes) {
  if (fresh_ == nullptr || fresh_->is_exhausted()) return std::nullopt;
  constexpr std::size_t several = 8;  // Pieces in a region, and objects in a piece.
  const std::size_t most = std::min(most_run_bytes, space_.geometry.region_bytes() / several);
  const std::size_t wanted = std::min(most, std::max(lane.next_piece_bytes, several * bytes));
  lane.next_piece_bytes = 2 * wanted;
  return fresh_->take(node_, bytes, wanted);
}

void SortingBuffers::retire(std::size_t lane) {
  const Lane& used = lanes_[lane];
  if (used.top() == Address()) return;
  const Offset top = space_.geometry.offset(used.top());
  const Interval objects{used.begin, top};
  filled_ != nullptr ? filled_->push_back(objects) : runs_.mark_filled(objects);
  if (used.left() != 0)
    cache_.release({top, top + used.left()}, lane < fitted ? lane * word_bytes : 0);
}

}  // namespace tessera::runtime
