#include "runtime/memory/holes.hpp"

#include <algorithm>

namespace tessera::runtime {

void Holes::add(Interval hole) {
  const std::scoped_lock lock(mutex_);
  push(hole);
  fresh_bytes_ += hole.bytes();
}

std::size_t Holes::largest(numa::Node node) {
  if (count_ == 0) return 0;
  const std::scoped_lock lock(mutex_);
  const Lists& lists = nodes_[node];
  const os::Vector<Interval>& list = lists.solid.empty() ? lists.hollow : lists.solid;
  return list.empty() ? 0 : list.front().bytes();
}

void Holes::push(Interval hole) {
  const bool is_hollow = frames_.is_hollow(frame_of(hole));
  Lists& lists = nodes_[frames_.node_of(frame_of(hole))];
  os::Vector<Interval>& list = is_hollow ? lists.hollow : lists.solid;
  list.push_back(hole);
  std::ranges::push_heap(list, {}, &Interval::bytes);
  bytes_ += is_hollow ? 0 : hole.bytes();
  ++count_;
}

Interval Holes::pop(os::Vector<Interval>& list, bool is_solid) {
  std::ranges::pop_heap(list, {}, &Interval::bytes);
  const Interval hole = list.back();
  list.pop_back();
  --count_;
  bytes_ -= is_solid ? hole.bytes() : 0;
  return hole;
}

std::optional<Interval> Holes::take(numa::Node node, numa::Reach reach, std::size_t least,
                                    std::size_t wanted, os::FunctionRef<void(Interval)> fill) {
  if (count_ == 0) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const auto fits = [&](const os::Vector<Interval>& list) {
    // A frame that is used again counts as whole, so the heap must be able to pay for one.
    return !list.empty() && list.front().bytes() >= least &&
           (!frames_.is_hollow(frame_of(list.front())) || frames_.unused() != 0);
  };
  for (const numa::Node each : topology_.within(reach, node)) {
    const bool is_solid = fits(nodes_[each].solid);
    os::Vector<Interval>& list = is_solid ? nodes_[each].solid : nodes_[each].hollow;
    if (!fits(list)) continue;
    const Interval hole = pop(list, is_solid);
    frames_.fill_in(frame_of(hole));
    const Interval rest{hole.begin, hole.end - std::min(hole.bytes(), wanted)};
    fill(rest);
    if (rest.bytes() >= least_bytes) push(rest);
    return Interval{rest.end, hole.end};
  }
  return std::nullopt;
}

void Holes::share(numa::Node node, Interval room) {
  const std::scoped_lock lock(mutex_);
  nodes_[node].shared = room;
}

std::optional<Interval> Holes::take_shared(numa::Node node, std::size_t bytes,
                                           os::FunctionRef<void(Interval)> fill) {
  const std::scoped_lock lock(mutex_);
  Interval& room = nodes_[node].shared;
  if (room.bytes() < bytes) return std::nullopt;
  room.end = room.end - bytes;
  fill(room);
  return Interval{room.end, room.end + bytes};
}

void Holes::clear() {
  fresh_bytes_ = 0;
  count_ = 0;
  for (Lists& lists : nodes_) lists = {};
  bytes_ = 0;
}

void Holes::punch(Interval hole) {
  constexpr std::size_t filler_bytes = 2 * word_bytes;  // Its header and its length.
  const Offset begin(round_up(hole.begin.raw() + filler_bytes, os::page_bytes));
  const Offset end(hole.end.raw() / os::page_bytes * os::page_bytes);
  if (begin < end) frames_.hollow_out(frame_of(hole), {begin, end});
}

bool Holes::give_back_largest(std::size_t least) {
  const std::scoped_lock lock(mutex_);
  for (Lists& lists : nodes_) {
    if (lists.solid.empty() || lists.solid.front().bytes() < least) continue;
    const Interval hole = pop(lists.solid, true);
    punch(hole);
    push(hole);
    return frames_.is_hollow(frame_of(hole));
  }
  return false;
}

void Holes::give_back() {
  const os::Vector<Interval> all = list();
  clear();
  for (const Interval hole : all) frames_.fill_in(frame_of(hole));
  for (const Interval hole : all) punch(hole);
  for (const Interval hole : all) push(hole);
}

os::Vector<Interval> Holes::list() const {
  os::Vector<Interval> all;
  for (const Lists& lists : nodes_) {
    all.insert(all.end(), lists.solid.begin(), lists.solid.end());
    all.insert(all.end(), lists.hollow.begin(), lists.hollow.end());
  }
  std::ranges::sort(all, {}, &Interval::begin);
  return all;
}

}  // namespace tessera::runtime
