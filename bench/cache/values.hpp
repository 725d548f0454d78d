// What a key can hold: text, or one of these collections. Each keeps its own `cost`. What adds to
// one throws OutOfMemory, and then leaves it as it was.
#pragma once

#include <cstddef>
#include <optional>
#include <tessera/vector.hpp>

#include "bench/cache/table.hpp"

namespace tessera::cache {

// The memory limit counts about what objects take in the heap.
constexpr std::size_t cost_of_text(std::size_t size) { return 16 + (size + 7) / 8 * 8; }
inline constexpr std::size_t cost_of_collection = 128;

/// Takes the place of a String that is changed in part.
using GrowingText = Vector<char>;

using Text = std::optional<std::string_view>;

/// None if `object` is null or a collection.
inline Text text_of(Ref<Any> object) {
  if (const auto text = object.as<String>()) return text->view();
  if (const auto text = object.as<GrowingText>())
    return std::string_view(text->begin(), text->size());
  return std::nullopt;
}

struct List {
  std::size_t cost = cost_of_collection;
  Deque<String> elements;
  static constexpr auto fields = tessera::fields<List>(&List::elements);

  static std::size_t cost_of(Ref<String> text) { return 8 + cost_of_text(text->size()); }

  [[nodiscard]] std::size_t size() const { return elements.size(); }
  void push(Mutator& m, End end, Ref<String> text);
  void pop(End end);
};

struct Set {
  struct Node {
    Field<Node> next;
    Field<String> key;
    std::uint64_t hash = 0;
    static constexpr auto fields = tessera::fields<Node>(&Node::next, &Node::key);
  };

  std::size_t cost = cost_of_collection;
  Table<Node> members;
  static constexpr auto fields = tessera::fields<Set>(&Set::members);

  [[nodiscard]] std::size_t size() const { return members.size(); }
  /// Whether this has a member of another set.
  [[nodiscard]] bool has(Ref<Node> other) const {
    return members.find(other->key->view(), other->hash) != nullptr;
  }
  // For a member that is not there.
  void add(Mutator& m, const HashedText& member);
  void add(Mutator& m, Ref<Node> other);
  void remove(Mutator& m, Ref<Node> node);
};

struct Hash {
  struct Node {
    Field<Node> next;
    Field<String> key;
    Field<String> value;
    std::uint64_t hash = 0;
    static constexpr auto fields = tessera::fields<Node>(&Node::next, &Node::key, &Node::value);
  };

  std::size_t cost = cost_of_collection;
  Table<Node> members;
  static constexpr auto fields = tessera::fields<Hash>(&Hash::members);

  [[nodiscard]] std::size_t size() const { return members.size(); }
  /// Returns whether the field is new.
  bool put(Mutator& m, const HashedText& field, std::string_view value);
  void remove(Mutator& m, Ref<Node> node);
};

/// A priority queue is enough for the commands that there are.
struct SortedSet {
  struct Node {
    Field<Node> next;
    Field<String> key;
    std::uint64_t hash = 0;
    double score = 0;
    std::size_t place = 0;  ///< In the queue.
    static constexpr auto fields = tessera::fields<Node>(&Node::next, &Node::key);
  };

  std::size_t cost = cost_of_collection;
  Table<Node> members;
  Deque<Node> queue;  ///< A binary heap, least first.
  static constexpr auto fields = tessera::fields<SortedSet>(&SortedSet::members, &SortedSet::queue);

  [[nodiscard]] std::size_t size() const { return members.size(); }
  /// For a member that is not there.
  void add(Mutator& m, const HashedText& member, double score);
  void rescore(Ref<Node> node, double score);
  void remove(Mutator& m, Ref<Node> node);
};

template <class T>
std::size_t size_of(Ref<T> collection) {
  return collection ? collection->size() : 0;
}

/// Null if there is no such member, or no collection.
template <class T>
Ref<typename T::Node> member_of(Ref<T> collection, const HashedText& key) {
  return collection ? collection->members.find(key) : nullptr;
}

std::size_t cost_of(Ref<Any> object);
/// "string", "list", "hash", "set" or "zset".
std::string_view type_name(Ref<Any> object);
/// For a value that no key holds any more, so that a stale word on a stack cannot keep all of it.
void dismantle(Ref<Any> object);
/// The two may share Strings, which never change.
Ref<Any> copy_of(Mutator& m, Ref<Any> object);

}  // namespace tessera::cache
