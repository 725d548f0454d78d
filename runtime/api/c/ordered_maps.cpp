// The C API's ordered maps. They share OrderedMap's tree, but each holds its own comparison.
#include "runtime/api/c/boundary.hpp"
#include "tessera/detail/tree.hpp"
#include "tessera/string.hpp"

namespace tessera::c {

struct OrderedEntry {
  OrderedEntry(Ref<Value> new_key, Ref<Value> new_value) : key(new_key), value(new_value) {}

  Field<Value> key;
  Field<Value> value;

 private:
  friend detail::Tree<OrderedEntry>;
  std::array<Field<OrderedEntry>, 2> children_;
  Field<OrderedEntry> parent_;
  std::uint8_t height_ = 1;

 public:
  static constexpr auto fields = tessera::fields<OrderedEntry>(
      &OrderedEntry::key, &OrderedEntry::value, &OrderedEntry::children_, &OrderedEntry::parent_);

  [[nodiscard]] Ref<OrderedEntry> child(bool side) const { return children_[side]; }
};

struct OrderedTree {
  using Tree = detail::Tree<OrderedEntry>;

  /// Where a search for a key ends.
  struct Place {
    Ref<OrderedEntry> equal;
    Ref<OrderedEntry> above;   ///< The next, if there is none that is equal.
    Ref<OrderedEntry> parent;  ///< Of a new entry there.
    bool side = false;
  };

  OrderedTree(tessera_compare order, void* order_data) : compare(order), data(order_data) {}

  [[nodiscard]] Place search(tessera_ref key) const {
    const std::string_view text = compare == nullptr ? text_of(key) : std::string_view();
    Place place;
    for (Ref<OrderedEntry> entry = tree.root(); entry; entry = entry->child(place.side)) {
      const tessera_ref stored = Raw::word(entry->key);
      const int order =
          compare != nullptr ? compare(key, stored, data) : text.compare(text_of(stored));
      if (order == 0) return {entry, {}, {}};
      place.parent = entry;
      place.side = order > 0;
      if (!place.side) place.above = entry;
    }
    return place;
  }

  static std::string_view text_of(tessera_ref key) {
    return object<String>(key, "not a string")->view();
  }

  Tree tree;
  std::size_t size = 0;
  tessera_compare compare;
  void* data;
  static constexpr auto fields = tessera::fields<OrderedTree>(&OrderedTree::tree);
};

namespace {

Ref<OrderedTree> map_at(tessera_ref word) {
  return object<OrderedTree>(word, "not an ordered map");
}
Ref<OrderedEntry> entry_at(tessera_ref word) {
  return object<OrderedEntry>(word, "not an entry of an ordered map");
}

tessera_ref step(tessera_ref map, tessera_ref entry, bool side) {
  return in_library([&] {
    const Ref<OrderedEntry> root = map_at(map)->tree.root();
    return Raw::word(entry == 0 ? OrderedTree::Tree::farthest(root, !side)
                                : OrderedTree::Tree::neighbour(entry_at(entry), side));
  });
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;

tessera_ref tessera_ordered_new(tessera_mutator* m, tessera_compare compare, void* data) {
  return c::in_library(m, [&](Mutator& mutator) {
    return c::Raw::word(mutator.make<c::OrderedTree>(compare, data));
  });
}

size_t tessera_ordered_size(tessera_ref map) {
  return c::in_library([&] { return c::map_at(map)->size; });
}

tessera_status tessera_ordered_put(tessera_mutator* m, tessera_ref map, tessera_ref key,
                                   tessera_ref value) {
  return c::in_library(m, [&](Mutator& mutator) {
    const Local<c::OrderedTree> held(mutator, c::map_at(map));
    const c::OrderedTree::Place place = held->search(key);
    if (place.equal) {
      place.equal->value = c::value(value);
      return;
    }
    const Local<c::OrderedEntry> parent(mutator, place.parent);
    const auto entry = mutator.make<c::OrderedEntry>(c::value(key), c::value(value));
    held->tree.insert(entry, parent, place.side);
    ++held->size;
  });
}

bool tessera_ordered_erase(tessera_ref map, tessera_ref key) {
  return c::in_library([&] {
    c::OrderedTree& held = *c::map_at(map);
    const Ref<c::OrderedEntry> entry = held.search(key).equal;
    if (!entry) return false;
    held.tree.erase(entry);
    --held.size;
    return true;
  });
}

tessera_status tessera_ordered_clear(tessera_ref map) {
  return c::in_library([&] {
    c::OrderedTree& held = *c::map_at(map);
    held.tree.clear();
    held.size = 0;
  });
}

tessera_ref tessera_ordered_find(tessera_ref map, tessera_ref key, tessera_bound bound) {
  return c::in_library([&] {
    const c::OrderedTree::Place place = c::map_at(map)->search(key);
    if (bound == TESSERA_EQUAL) return c::Raw::word(place.equal);
    c::require(bound == TESSERA_AT_LEAST || bound == TESSERA_ABOVE, "no such bound");
    if (!place.equal) return c::Raw::word(place.above);
    return c::Raw::word(bound == TESSERA_ABOVE ? c::OrderedTree::Tree::neighbour(place.equal, true)
                                               : place.equal);
  });
}

tessera_ref tessera_ordered_next(tessera_ref map, tessera_ref entry) {
  return c::step(map, entry, true);
}

tessera_ref tessera_ordered_previous(tessera_ref map, tessera_ref entry) {
  return c::step(map, entry, false);
}

tessera_ref tessera_entry_key(tessera_ref entry) {
  return c::in_library([&] { return c::Raw::word(c::entry_at(entry)->key); });
}

tessera_slot* tessera_entry_value(tessera_ref entry) {
  return c::in_library([&] { return reinterpret_cast<tessera_slot*>(&c::entry_at(entry)->value); });
}
