#include "runtime/trace/remembered/remembered_sets.hpp"

#include <algorithm>
#include <utility>

namespace tessera::runtime {

RememberedSets::RememberedSets(const Space& space)
    : space_(space), tracking_(space.geometry.regions()), valid_from_(space.geometry.regions()) {}

void RememberedSets::add(std::span<const Writer::Addition> additions) {
  const std::scoped_lock lock(mutex_);
  const bool takes_young = !young_is_full();
  const std::size_t largest_set = std::min(limit() / 4, space_.geometry.region_bytes());
  const auto grow = [&](SlotSet& set, Offset slot) {
    if (const std::size_t grown = set.add(slot, epoch_); grown != 0) bytes_ += grown;
  };
  for (const auto [target, slot] : additions) {
    if (target == Writer::young_target || is_watched(target)) {
      takes_young ? grow(young_, slot) : space_.cards().set(slot, Card::dirty);
    } else if (has_set(target)) {
      grow(sets_[index(target)], slot);
      if (sets_[index(target)].bytes() > largest_set) untrack(target);
    }
  }
  young_slots_ = young_.slots();
  for (; bytes_ > limit() && !ranked_.empty(); ranked_.pop_back()) untrack(ranked_.back());
}

bool RememberedSets::add_young(std::span<const Word> slots) {
  const std::scoped_lock lock(mutex_);
  if (young_is_full()) return false;
  std::size_t grown = 0;
  for (const Word slot : slots) grown += young_.add(space_.geometry.offset(Address(slot)), epoch_);
  bytes_ += grown;
  young_slots_ = young_.slots();
  return true;
}

void RememberedSets::track(std::span<const RegionIndex> regions) {
  sets_.resize(space_.frames.high_water());
  ranked_.assign(regions.begin(), regions.end());
  tracked_ = regions.size();
  for (const RegionIndex region : regions) tracking_[index(region)] = Tracking::updating;
}

void RememberedSets::complete() {
  for (const RegionIndex region : ranked_) {
    if (has_set(region)) tracking_[index(region)] = Tracking::complete;
  }
}

SlotSet RememberedSets::take(RegionIndex region) {
  if (!has_set(region)) return {};
  tracking_[index(region)] = Tracking::untracked;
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

/// The entries that stay are of the present epoch.
void RememberedSets::filter_young(os::FunctionRef<bool(Offset slot)> keeps) {
  SlotSet before = take_young();
  for (const auto& chunk : before.chunks()) {
    chunk->for_each([&](Offset slot, Epoch epoch) {
      if (is_valid(slot, epoch) && keeps(slot)) bytes_ += young_.add(slot, epoch_);
    });
  }
  young_slots_ = young_.slots();
  discard(std::move(before));
}

void RememberedSets::forget_dead_slots() {
  filter_young([&](Offset slot) {
    const RegionIndex at = space_.geometry.region(slot);
    return space_[at].kind != RegionKind::old || slot >= space_.trusted_from(at) ||
           space_.live_map.is_marked(slot);
  });
}

void RememberedSets::restart_epochs() {
  if (std::exchange(epoch_, Epoch{}) == Epoch{}) return;
  filter_young([](Offset /*slot*/) { return true; });
  for (Epoch& epoch : valid_from_) {
    if (epoch != Epoch{}) epoch = Epoch{};  // Most of its pages have never been written.
  }
}

}  // namespace tessera::runtime
