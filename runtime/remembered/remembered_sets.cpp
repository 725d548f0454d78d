#include "runtime/remembered/remembered_sets.hpp"

#include <algorithm>
#include <utility>

namespace tessera::runtime {

// With two card tables, a fortieth comes to 2.9% of the heap.
RememberedSets::RememberedSets(const Space& space)
    : space_(space),
      limit_(std::max(128 * kib, space.geometry.bytes_of(space.geometry.frames) / 40)),
      tracking_(space.geometry.regions()),
      valid_from_(space.geometry.regions()) {}

void RememberedSets::add(std::span<const Writer::Addition> additions) {
  const std::scoped_lock lock(mutex_);
  const bool takes_young = !young_is_full();
  std::size_t grown = 0;
  for (const auto [target, slot] : additions) {
    if (target != Writer::young_target) {
      if (is_tracked(target)) grown += sets_[index(target)].add(slot, epoch_);
    } else if (takes_young) {
      grown += young_.add(slot, epoch_);
    } else {
      space_.cards().set(slot, Card::dirty);
    }
  }
  young_slots_ = young_.slots();
  for (bytes_ += grown; bytes_ > limit_ && !ranked_.empty(); ranked_.pop_back()) {
    untrack(ranked_.back());
  }
}

void RememberedSets::track(std::span<const RegionIndex> regions) {
  sets_.resize(space_.frames.high_water());
  ranked_.assign(regions.begin(), regions.end());
  tracked_ = regions.size();
  for (const RegionIndex region : regions) tracking_[index(region)] = Tracking::updating;
}

void RememberedSets::complete() {
  for (const RegionIndex region : ranked_) {
    if (is_tracked(region)) tracking_[index(region)] = Tracking::complete;
  }
}

SlotSet RememberedSets::take(RegionIndex region) {
  if (tracking_[index(region)].exchange(Tracking::untracked) == Tracking::untracked) return {};
  --tracked_;
  return std::exchange(sets_[index(region)], {});
}

SlotSet RememberedSets::take_young() {
  young_slots_ = 0;
  return std::exchange(young_, {});
}

void RememberedSets::untrack(RegionIndex region) { discard(take(region)); }

void RememberedSets::untrack_all() {
  for (const RegionIndex region : std::exchange(ranked_, {})) untrack(region);
}

void RememberedSets::forget_slots_in(RegionIndex first, std::size_t count) {
  epoch_ = static_cast<Epoch>(static_cast<std::uint32_t>(epoch_) + 1);
  std::ranges::fill(std::span(valid_from_).subspan(index(first), count), epoch_);
}

void RememberedSets::restart_epochs() {
  if (std::exchange(epoch_, Epoch{}) != Epoch{}) std::ranges::fill(valid_from_, Epoch{});
}

}  // namespace tessera::runtime
