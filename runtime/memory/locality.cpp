#include "runtime/memory/locality.hpp"

#include <algorithm>

#include "runtime/memory/space.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t samples_per_region = 64;  ///< Enough to show a clear majority.

}  // namespace

Locality::Locality(Space& space, NumaPolicy policy)
    : space_(space),
      topology_(space.topology),
      interleaves_(topology_.is_spread() && policy == NumaPolicy::interleave),
      round_(interleaves_ ? topology_.nodes() : topology_.homes()),
      traffic_(topology_) {
  for (std::size_t i = 0; i < 2 * round_.size(); ++i)
    two_rounds_.push_back(round_[i % round_.size()]);
  if (topology_.is_spread() && policy == NumaPolicy::follow)
    space.frames.shadow_with(reachers_.emplace(space.geometry));
}

std::span<const numa::Node> Locality::for_large(std::size_t regions) {
  // Each starts where the last left off, so that objects of one region are spread too.
  return std::span(two_rounds_).subspan(turn_.fetch_add(regions) % round_.size(), round_.size());
}

void Locality::forget(Interval heap) const {
  if (!follows()) return;
  // Not by memset, since a thread may be noting an object that it has found marked.
  using Eight [[gnu::may_alias]] = std::uint64_t;
  for (Offset at = heap.begin; at < heap.end; at += sizeof(Eight) * reachers_->covers)
    __atomic_store_n(reinterpret_cast<Eight*>(&(*reachers_)[at]), 0, __ATOMIC_RELAXED);
}

/// Asks the first marked object in each of some evenly spaced parts of the region.
Locality::Vote Locality::poll_reachers(RegionIndex at) const {
  const numa::Node owner = space_[at].owner;
  const Interval objects = space_.objects_of(at);
  const std::size_t stride = space_.geometry.region_bytes() / samples_per_region;
  numa::PerNode<std::size_t> votes(topology_);
  std::size_t total = 0;
  for (Offset part = objects.begin; part < objects.end; part += stride) {
    const Offset end = std::min(objects.end, part + stride);
    Offset word = space_.live_map.next_marked(part, end);
    while (word < end && entry(word) == 0)
      word = space_.live_map.next_marked(word + word_bytes, end);
    if (word >= end) continue;
    ++votes[reacher(word, owner)];
    ++total;
  }
  // A tie goes to the owner, which comes first.
  const numa::Node winner = std::ranges::max(topology_.by_distance(owner), {},
                                             [&](numa::Node node) { return votes[node]; });
  return {winner, 8 * votes[winner] >= 7 * total};
}

bool Locality::settle(RegionIndex at) {
  Region& region = space_[at];
  if (!topology_.is_spread() || region.is_large()) return true;
  const Vote vote = follows() ? poll_reachers(at) : Vote{region.owner, true};
  const std::optional<numa::Node> stuck_on = space_.frames.undo_failed_move(region.frame);
  if (!stuck_on && vote.winner == region.owner && vote.winner == region.node) return vote.is_clear;

  const std::scoped_lock lock(mutex_);
  if (space_.open_old[region.node] == at) space_.open_old[region.node].reset();
  region.owner = vote.winner;
  if (stuck_on) region.node = *stuck_on;
  if (vote.winner == region.node || space_.frames.is_full(vote.winner)) return vote.is_clear;
  if (!topology_.machine().can_move || region.is_pinned()) return false;
  region.node = vote.winner;
  space_.frames.reassign(region.frame, vote.winner);
  space_.service.move_later(region.frame, vote.winner);
  return vote.is_clear;
}

void Locality::count(const Traffic& traffic) {
  const std::scoped_lock lock(mutex_);
  traffic_ += traffic;
}

Traffic Locality::traffic() const {
  const std::scoped_lock lock(mutex_);
  return traffic_;
}

}  // namespace tessera::runtime
