#include "tools/stress/graph.hpp"

#include <algorithm>

namespace tessera::stress {
namespace {

/// An audit does not poll, so a graph stays small enough for one to be quick.
constexpr std::size_t most_small_bytes = std::size_t{8} << 20;
constexpr std::size_t least_big_bytes = std::size_t{16} << 10;
constexpr std::size_t bytes_per_table_slot = 512;
constexpr std::uint64_t operations_per_audit = 8192;

}  // namespace

void TrackedPin::check() const {
  if (object == nullptr) return;
  if (pin.bytes().size() != object->contents.length ||
      !is_painted(pin.bytes(), object->contents.stamp)) {
    mismatch({object}, {}, "its pinned address has other bytes");
  }
}

Graph::Graph(Mutator& mutator, std::uint64_t seed, std::size_t share_bytes,
             std::size_t region_bytes)
    : random_(seed),
      region_bytes_(region_bytes),
      small_budget_(std::clamp(share_bytes / 6, least_big_bytes, most_small_bytes)),
      big_budget_(share_bytes / 4) {
  const std::size_t length = small_budget_ / bytes_per_table_slot;
  table_.holder = mutator.make_array<Field<Tagged<>>>(length);
  table_.expected = {&adopt(Kind::references, length, table_.holder)};
}

/// A large object takes whole regions, and a medium one can waste as much as it takes.
std::size_t Graph::cost_of_big(std::size_t bytes) const {
  if (bytes <= region_bytes_ / 2) return 2 * bytes;
  return (bytes + region_bytes_ - 1) / region_bytes_ * region_bytes_;
}

void Graph::account(Shadow& object) {
  const std::size_t bytes = size_of(object.kind, object.contents.length);
  if (&object == objects_.front().get()) return;  // The table is never doomed.
  if (bytes >= least_big_bytes) {
    big_bytes_ += cost_of_big(bytes);
    big_objects_.push_back(&object);
  } else {
    small_bytes_ += bytes;
  }
}

Shadow& Graph::adopt(Kind kind, std::size_t length, Value object) {
  Shadow& shadow = *objects_.emplace_back(std::make_unique<Shadow>(
      Shadow{kind, {new_stamp(), length}, std::vector<Expected>(slot_count(kind, length))}));
  paint(kind, object, shadow.contents.stamp);
  account(shadow);
  return shadow;
}

bool Graph::has_room_for_big(std::size_t bytes) {
  if (big_bytes_ + cost_of_big(bytes) <= big_budget_) return true;
  if (!big_objects_.empty()) random_.among(big_objects_)->doomed = true;
  return false;
}

void Graph::tend(std::span<Tracked<Local>> locals) {
  if (++operations_ % operations_per_audit != 0 && small_bytes_ <= small_budget_) return;
  audit(locals);
  while (small_bytes_ > small_budget_ / 4 * 3) {
    for (const auto& object : std::span(objects_).subspan(1)) object->doomed = random_.one_in(16);
    audit(locals);
  }
}

bool Graph::reach(Value value, Expected expected, Origin origin) {
  Shadow* const object = expected.object;
  if (object != nullptr && object->audit == audits_) {
    if (value != object->found) mismatch(expected, origin, "differs from another reference to it");
    return true;
  }
  compare(value, expected, origin, Depth::whole);
  if (object == nullptr) return true;
  if (object->doomed) return false;
  object->audit = audits_;
  object->found = value;
  unscanned_.push_back(object);
  return true;
}

void Graph::audit(std::span<Tracked<Local>> locals) {
  const NotPreempted whole;
  ++audits_;
  const auto reach_root = [&](auto& root) {
    if (reach(root.holder, root.expected, {})) return;
    root.holder = nullptr;
    root.expected = {};
  };
  reach_root(table_);
  reach_root(latest_big_);
  std::ranges::for_each(roots_, reach_root);
  std::ranges::for_each(locals, reach_root);
  while (!unscanned_.empty()) {
    Shadow& object = *unscanned_.back();
    unscanned_.pop_back();
    ++objects_compared_;
    for (std::size_t slot = 0; slot < object.slots.size(); ++slot) {
      if (reach(load(object.kind, object.found, slot), object.slots[slot], {&object, slot}))
        continue;
      exchange(object.kind, object.found, slot, nullptr);
      object.slots[slot] = {};
    }
  }
  for (TrackedPin& pinned : pins_) {
    pinned.check();
    if (pinned.object == nullptr) continue;
    pinned.object->audit = audits_;
    if (pinned.object->doomed) std::exchange(pinned, {}).object->audit = 0;
  }

  std::erase_if(objects_, [&](const auto& object) { return object->audit != audits_; });
  big_objects_.clear();
  small_bytes_ = big_bytes_ = 0;
  for (const auto& object : objects_) account(*object);
}

std::uint64_t Graph::digest() const {
  std::uint64_t digest = 0;
  const auto add = [&](std::int64_t number) {
    digest = (digest ^ static_cast<std::uint64_t>(number)) * 0x100000001B3;
  };
  for (const auto& object : objects_) {
    add(object->contents.stamp);
    for (const Expected slot : object->slots) {
      add(slot.object != nullptr ? slot.object->contents.stamp : slot.integer);
    }
  }
  return digest;
}

}  // namespace tessera::stress
