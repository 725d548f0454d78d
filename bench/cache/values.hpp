// What a key can hold: text, or one of these collections.
#pragma once

#include <cstddef>
#include <optional>
#include <tessera/hash_map.hpp>
#include <tessera/tessera.hpp>
#include <tessera/vector.hpp>

namespace tessera::cache {

// The memory limit counts what objects take in the heap, with every table taken to be half full.
constexpr std::size_t cost_of_text(std::size_t size) { return 16 + (size + 7) / 8 * 8; }
inline constexpr std::size_t cost_of_collection = 128;

/// Takes the place of a long String that is appended to.
using GrowingText = Vector<char>;

/// None if `object` is null or a collection.
inline std::optional<std::string_view> text_of(Ref<Any> object) {
  if (const auto text = object.as<String>()) return text->view();
  if (const auto text = object.as<GrowingText>())
    return std::string_view(text->begin(), text->size());
  return std::nullopt;
}

/// A ring, whose length is a power of two.
struct List {
  using Ring = Array<Field<String>>;

  std::size_t cost = cost_of_collection;
  Field<Ring> ring;
  std::size_t first = 0;
  std::size_t count = 0;
  static constexpr auto fields = tessera::fields<List>(&List::ring);

  [[nodiscard]] std::size_t size() const { return count; }
  [[nodiscard]] Field<String>& at(std::size_t index) const {
    return ring[(first + index) & (ring->size() - 1)];
  }
};

template <class V>
struct Table {
  using Map = HashMap<Field<String>, V>;

  std::size_t cost = cost_of_collection;
  Field<Map> map;
  static constexpr auto fields = tessera::fields<Table>(&Table::map);

  [[nodiscard]] std::size_t size() const { return map ? map->size() : 0; }
};

using Hash = Table<Field<String>>;
using Set = Table<bool>;

struct Scored {
  Field<String> member;
  double score;
  std::size_t place;  ///< In the queue.
  static constexpr auto fields = tessera::fields<Scored>(&Scored::member);
};

/// A priority queue is enough for the commands that there are.
struct SortedSet {
  using Map = HashMap<Field<String>, Field<Scored>>;
  using Queue = Vector<Field<Scored>>;  ///< A binary heap, least first.

  std::size_t cost = cost_of_collection;
  Field<Map> map;
  Field<Queue> queue;
  static constexpr auto fields = tessera::fields<SortedSet>(&SortedSet::map, &SortedSet::queue);

  [[nodiscard]] std::size_t size() const { return queue ? queue->size() : 0; }
};

/// What an entry of `Map` takes, with its key.
template <class Map>
constexpr std::size_t cost_of_entry(std::string_view key) {
  return 2 * sizeof(typename Map::Entry) + cost_of_text(key.size());
}

/// Keeps a map that has lost most of its entries near what it is charged. A full heap must not stop
/// a deletion, so this is only tried.
template <class Map>
void trim(Mutator& m, Ref<Map> map) {
  if (map->empty() || map->size() >= map->positions() / 8) return;
  try {
    map->shrink_to_fit(m);
  } catch (const OutOfMemory&) {
  }
}

}  // namespace tessera::cache
