#include "runtime/trace/evacuation/copy_space.hpp"

#include <algorithm>

#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {
namespace {

/// The caller may be one of the program's threads, in its load barrier.
bool commit_frame(Space& space, numa::Node node) {
  std::optional<DelayScope> delay;
  if (MutatorThread* const thread = MutatorThread::current())
    delay.emplace(thread->delays, &Delays::committing);
  return space.frames.provide(node);
}

}  // namespace

CopySpace::CopySpace(Space& space, RegionKind kind, std::size_t most_bytes, Frames frames,
                     std::atomic<std::ptrdiff_t>* ration)
    : space_(space),
      kind_(kind),
      frames_(frames),
      ration_(ration),
      bytes_left_(static_cast<std::ptrdiff_t>(most_bytes)),
      current_(space.topology) {
  if (kind != RegionKind::old) return;
  for (const numa::Node node : space.topology.by_distance(numa::Node{})) {
    const auto region = std::exchange(space.open_old[node], std::nullopt);
    if (!region) continue;
    const Interval objects = space.objects_of(*region);
    const Offset top = CardTable::align_up(objects.end);
    fill({objects.end, top});
    space[*region].used = top - objects.begin;
    current_[node].region = region;
  }
}

void CopySpace::close() {
  if (kind_ != RegionKind::old) return;
  for (const Current& current : current_) {
    if (!current.region) continue;
    const Region& region = space_[*current.region];
    // One that has spilled would mix two nodes' objects.
    if (region.node == region.owner) space_.open_old[region.node] = current.region;
  }
}

void CopySpace::fill(Interval dead) const {
  if (kind_ == RegionKind::old) return fill_old(space_, dead, colour());
  write_filler(space_.geometry.address(dead.begin, colour()), dead.bytes());
}

std::optional<Interval> CopySpace::take(numa::Node node, std::size_t least, std::size_t wanted) {
  if (ration_ != nullptr) {
    if (--*ration_ < 0) return std::nullopt;
    wanted = least;
  }
  if (const auto piece = take_hole(node, least, wanted)) return piece;
  // What other nodes have open is left alone. An object put there would count as theirs for good,
  // while one that finds no room stays on its node.
  for (bool more = frames_ == Frames::any; more; more = commit_frame(space_, node)) {
    if (const auto piece = cut(node, least, wanted, numa::Reach::own_node)) return piece;
  }
  if (bytes_left_ > 0) {
    if (const auto piece = cut(node, least, wanted, numa::Reach::any_node)) return piece;
  }
  exhausted_ = frames_ == Frames::committed;  // Beside the program, regions may be freed.
  return std::nullopt;
}

std::optional<Interval> CopySpace::take_hole(numa::Node node, std::size_t least,
                                             std::size_t wanted) {
  if (kind_ != RegionKind::old) return std::nullopt;
  // A filler that only loses its end keeps its object starts.
  return space_.holes(Generation::old)
      .take(node, numa::Reach::own_node, round_up(least, card_bytes),
            round_up(std::max(least, wanted), card_bytes), [&](Interval rest) {
              write_filler(space_.geometry.address(rest.begin, colour()), rest.bytes());
            });
}

std::optional<Interval> CopySpace::cut(numa::Node node, std::size_t least, std::size_t wanted,
                                       numa::Reach reach) {
  Current& current = current_[node];
  const std::scoped_lock lock(current.mutex);
  // What has been trimmed off a frame is paying for another.
  const auto room = [&]() -> std::size_t {
    if (!current.region) return 0;
    const Region& region = space_[*current.region];
    return std::max(space_.frames.kept_bytes(region.frame), region.used.load()) - region.used;
  };
  if (room() < least) {
    const auto frame = space_.frames.take(node, colour(), reach);
    if (!frame) return std::nullopt;
    current.region = space_.open(*frame, kind_);
  }
  const std::size_t bytes = std::min(room(), round_up(std::max(least, wanted), card_bytes));
  const Offset begin = space_.objects_of(*current.region).end;
  TESSERA_ASSERT("pieces-hold-their-object", bytes >= least);
  space_[*current.region].used += bytes;
  if (kind_ != RegionKind::old) space_.landmarks.note_only_start_of({begin, begin + bytes});
  bytes_left_ -= static_cast<std::ptrdiff_t>(bytes);
  return Interval{begin, begin + bytes};
}

void CopySpace::adopt(numa::Node node, RegionIndex region) {
  Current& current = current_[node];
  const std::scoped_lock lock(current.mutex);
  if (!current.region || space_[*current.region].used > space_[region].used)
    current.region = region;
}

void CopySpace::give_back(numa::Node node, Interval rest) {
  Current& current = current_[node];
  const std::scoped_lock lock(current.mutex);
  if (current.region == space_.geometry.region(rest.begin) &&
      space_.objects_of(*current.region).end == rest.end) {
    const Offset end = CardTable::align_up(rest.begin);
    space_[*current.region].used -= rest.end - end;
    rest.end = end;
  }
  fill(rest);
}

}  // namespace tessera::runtime
