#include "tools/stress/objects.hpp"

#include <algorithm>

namespace tessera::stress {
namespace {

constexpr std::size_t atomic_slot = 1;
constexpr std::size_t plain_slot = 2;

void paint_object(Node& node, Stamp stamp) { node.stamp = stamp; }
void paint_object(Wide& wide, Stamp stamp) { paint(wide.bytes, stamp); }
void paint_object(Bytes& bytes, Stamp stamp) { paint(bytes, stamp); }
void paint_object(References& references, Stamp stamp) { references[0] = Tagged<>::integer(stamp); }
void paint_object(Entries& entries, Stamp stamp) {
  for (Entry& entry : entries) {
    entry.stamp = stamp;
    entry.inverse = ~stamp--;
  }
}

bool holds(const Node& node, Contents contents, std::size_t /*limit*/) {
  return node.stamp == contents.stamp;
}
bool holds(const Wide& wide, Contents contents, std::size_t limit) {
  return is_painted(wide.bytes, contents.stamp, limit);
}
bool holds(const Bytes& bytes, Contents contents, std::size_t limit) {
  return bytes.size() == contents.length && is_painted(bytes, contents.stamp, limit);
}
bool holds(const References& references, Contents contents, std::size_t /*limit*/) {
  return references.size() == contents.length && references[0] == Tagged<>::integer(contents.stamp);
}
bool holds(const Entries& entries, Contents contents, std::size_t limit) {
  if (entries.size() != contents.length) return false;
  Stamp stamp = contents.stamp;
  return std::all_of(
      entries.begin(), entries.begin() + std::min(limit, entries.size()),
      [&](const Entry& entry) { return entry.stamp == stamp && entry.inverse == ~stamp--; });
}

/// Any slot but a Node's atomic and plain ones.
Field<Tagged<>>& tagged_field(Kind kind, Value object, std::size_t slot) {
  if (kind == Kind::node) return object.as<Node>()->tagged;
  if (kind == Kind::entries) return object.as<Entries>()[slot].value;
  if (kind == Kind::references) return object.as<References>()[slot + 1];
  Wide& wide = *object.as<Wide>();
  return slot == 0 ? wide.first : slot == 1 ? wide.second : wide.last;
}

}  // namespace

Ref<Any> untagged(Value value) {
  for (const Kind kind : {Kind::node, Kind::references, Kind::bytes, Kind::entries, Kind::wide}) {
    if (const auto object = as_kind(kind, value, [](Ref<Any> any) { return any; })) return object;
  }
  return nullptr;
}

Value make_object(Mutator& mutator, Kind kind, std::size_t length) {
  switch (kind) {
    case Kind::node:
      return mutator.make<Node>();
    case Kind::wide:
      return mutator.make<Wide>();
    case Kind::entries:
      return mutator.make_array<Entry>(length);
    case Kind::references:
      return mutator.make_array<Field<Tagged<>>>(length);
    case Kind::bytes:
      break;
  }
  return mutator.make_array<std::byte>(length);
}

void paint(Kind kind, Value object, Stamp stamp) {
  as_kind(kind, object, [&](auto typed) { paint_object(*typed, stamp); });
}

bool matches(Kind kind, Value object, Contents contents, std::size_t limit) {
  return as_kind(kind, object, [&](auto typed) { return typed && holds(*typed, contents, limit); });
}

std::size_t slot_count(Kind kind, std::size_t length) {
  switch (kind) {
    case Kind::node:
    case Kind::wide:
      return 3;
    case Kind::entries:
      return length;
    case Kind::references:
      return length - 1;
    case Kind::bytes:
      break;
  }
  return 0;
}

std::size_t size_of(Kind kind, std::size_t length) {
  constexpr std::size_t word = sizeof(void*);
  switch (kind) {
    case Kind::node:
      return word + sizeof(Node);
    case Kind::wide:
      return word + sizeof(Wide);
    case Kind::entries:
      return 2 * word + length * sizeof(Entry);
    case Kind::references:
      return 2 * word + length * word;
    case Kind::bytes:
      break;
  }
  return 2 * word + length;
}

std::size_t length_for(Kind kind, std::size_t bytes) {
  return (bytes - size_of(kind, 0)) / (size_of(kind, 1) - size_of(kind, 0));
}

bool takes_integers(Kind kind, std::size_t slot) {
  return kind != Kind::node || slot != plain_slot;
}

Value load(Kind kind, Value object, std::size_t slot) {
  if (kind == Kind::node && slot == atomic_slot) return object.as<Node>()->atomic.load();
  if (kind == Kind::node && slot == plain_slot) return object.as<Node>()->plain;
  return tagged_field(kind, object, slot);
}

Value exchange(Kind kind, Value object, std::size_t slot, Value value) {
  if (kind == Kind::node && slot == atomic_slot) return object.as<Node>()->atomic.exchange(value);
  const Value previous = load(kind, object, slot);
  if (kind == Kind::node && slot == plain_slot) {
    object.as<Node>()->plain = untagged(value);
  } else {
    tagged_field(kind, object, slot) = value;
  }
  return previous;
}

}  // namespace tessera::stress
