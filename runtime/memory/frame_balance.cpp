// The part of FramePool that keeps each node supplied with frames.
#include <algorithm>

#include "runtime/memory/frame_pool.hpp"

namespace tessera::runtime {
namespace {

/// How long a node counts as full before it is tried again.
constexpr os::Duration full_for = std::chrono::seconds(1);

/// A move fails if the frame is touched through another view meanwhile, as after a flip of colours.
constexpr int move_attempts = 3;

/// On a node at once. A frame serves many threads, and hundreds may find the last one full.
constexpr std::size_t most_providers = 4;

}  // namespace

void FramePool::note_full(numa::Node node) {
  nodes_[node].full_until = os::Clock::now() + full_for;
}

numa::Node FramePool::nearest_with_room(numa::Node node) const {
  for (const numa::Node other : topology_.by_distance(node)) {
    if (!is_full(other)) return other;
  }
  return node;
}

bool FramePool::provide(numa::Node node) {
  const numa::Node target = nearest_with_room(node);
  std::size_t& providers = nodes_[target].providers;
  std::unique_lock lock(mutex_);
  if (ready(target) >= most_providers) return true;
  if (providers == most_providers) {
    transit_ended_.wait(lock, [&] { return providers < most_providers; });
    if (ready(target) != 0) return true;
  }
  ++providers;
  lock.unlock();
  // The donor keeps one, or two nodes could take the last frame from each other for ever.
  const bool done = start_small() || grow(target) || rebalance(target, 1);
  lock.lock();
  --providers;
  transit_ended_.notify_all();
  return done;
}

bool FramePool::rebalance(numa::Node node, std::size_t spare) {
  if (!topology_.is_spread() || is_full(node)) return false;
  std::unique_lock lock(mutex_);
  // With frames left to commit, growing failed for want of memory, and so might this.
  if (committable() != 0) return false;
  const numa::Node donor = std::ranges::max(topology_.by_distance(node), {},
                                            [&](numa::Node each) { return ready(each); });
  if (ready(donor) <= ready(node) + spare) return false;
  const Frame frame = *pop_committed(donor, Colour::young0);
  FrameState& state = frames_[index(frame)];
  state.wanted = node;
  state.is_misplaced = true;
  state.moving_to = state.stuck_on = std::nullopt;
  ++in_transit_;
  lock.unlock();
  const bool done = commit(frame, Colour::young0);
  end_transit({&frame, 1});
  return done;
}

void FramePool::prepare(std::size_t count) {
  if (topology_.is_spread() && count != 0) {
    numa::PerNode<std::size_t> taken(topology_);
    std::size_t total = 0;
    std::size_t takers = 0;
    {
      const std::scoped_lock lock(mutex_);
      for (const numa::Node node : topology_.nodes()) {
        total += taken[node] = nodes_[node].lately_taken;
        takers += taken[node] != 0 ? 1U : 0U;
        nodes_[node].lately_taken -= taken[node] / 2;
      }
    }
    // Each needs a survivor region and an old one, however little it copies.
    const std::size_t shared = count - std::min(count, 2 * takers);
    for (const numa::Node node : topology_.nodes()) {
      if (taken[node] == 0) continue;
      const std::size_t wanted = 2 + shared * taken[node] / total;
      while (ready(node) < wanted && !is_full(node) && (grow(node) || rebalance(node, 1))) {
      }
    }
  }
  while (ready() < count + quarantine() && grow(nearest_with_room(topology_.current()))) {
  }
}

void FramePool::reassign(Frame frame, numa::Node node) {
  const std::scoped_lock lock(mutex_);
  frames_[index(frame)].node = node;
  frames_[index(frame)].moving_to = node;
  frames_[index(frame)].stuck_on.reset();
}

std::optional<numa::Node> FramePool::undo_failed_move(Frame frame) {
  const std::scoped_lock lock(mutex_);
  FrameState& state = frames_[index(frame)];
  if (state.stuck_on) state.node = *state.stuck_on;
  return std::exchange(state.stuck_on, std::nullopt);
}

/// The frame may have been freed or given back meanwhile. Its pages are then moved in vain, or are
/// inaccessible and left alone.
bool FramePool::move(Frame frame, numa::Node node) {
  FrameState& state = frames_[index(frame)];
  std::unique_lock lock(mutex_);
  if (state.moving_to != node) return false;
  lock.unlock();
  std::optional<numa::Node> landed;
  for (int attempt = 0; attempt < move_attempts && landed != node; ++attempt)
    landed = views_.move(frame, topology_, node);
  if (landed == node) {
    const Geometry& geometry = views_.geometry();
    const Interval heap{geometry.start(home_of(frame)), geometry.start(home_of(frame) + 1)};
    for (const SideMemory* table : tables_) table->move(heap, topology_, node);
  } else if (landed) {
    note_full(node);
  }
  lock.lock();
  if (state.moving_to == node) state.stuck_on = landed != node ? landed : std::nullopt;
  return landed == node;
}

}  // namespace tessera::runtime
