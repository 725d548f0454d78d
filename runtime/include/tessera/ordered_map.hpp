#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <string_view>
#include <utility>

#include "tessera/detail/element.hpp"
#include "tessera/detail/tree.hpp"
#include "tessera/string.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

namespace detail {

/// What an ordered map with keys of type K compares, and how it makes a key of that.
template <class K>
struct OrderRules {
  using Probe = typename Element<K>::Value;
  static Probe probe(const K& stored) noexcept { return stored; }
  static Probe make(Mutator& /*mutator*/, const Probe& key) noexcept { return key; }
};

template <>
struct OrderRules<Field<String>> {
  using Probe = std::string_view;
  static Probe probe(const Field<String>& stored) noexcept { return stored->view(); }
  static Ref<String> make(Mutator& mutator, Probe key) { return String::make(mutator, key); }
};

}  // namespace detail

/// A managed map that keeps its keys in the order of `Less`, which has no state and does not use
/// the Mutator. A key is a plain value; a `Field<String>`, ordered by its text; or another Field,
/// for which `Less` takes Refs. A value is whatever an Array can hold. An entry, and an iterator to
/// it, stay good until it is erased.
template <class K, class V, class Less = std::less<>>
class OrderedMap {
  static_assert(!detail::Slot<K> || std::is_same_v<K, Field<String>> ||
                    !(std::is_same_v<Less, std::less<>> || std::is_same_v<Less, std::greater<>>),
                "objects move, so their addresses give no order: pass OrderedMap a third argument "
                "that compares two Refs by what they hold, or use a HashMap");
  using Rules = detail::OrderRules<K>;

 public:
  using Probe = typename Rules::Probe;

  class Entry {
    friend OrderedMap;
    friend detail::Tree<Entry>;
    std::array<Field<Entry>, 2> children_;
    Field<Entry> parent_;
    K key_;
    std::uint8_t height_ = 1;

   public:
    V value{};

    explicit Entry(const typename detail::Element<K>::Value& key) : key_(key) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    [[nodiscard]] typename detail::Element<K>::Value key() const noexcept { return key_; }

    static constexpr auto fields =
        detail::fields_among(&Entry::children_, &Entry::parent_, &Entry::key_, &Entry::value);
  };

 private:
  using Tree = detail::Tree<Entry>;
  Tree tree_;
  std::size_t size_ = 0;

 public:
  static constexpr auto fields = tessera::fields<OrderedMap>(&OrderedMap::tree_);

  class Iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;
    using pointer = Entry*;
    using reference = Entry&;

    Iterator() = default;

    Entry& operator*() const noexcept { return *entry_; }
    Entry* operator->() const noexcept { return &*entry_; }
    bool operator==(const Iterator& other) const noexcept { return entry_ == other.entry_; }

    Iterator& operator++() noexcept {
      entry_ = Tree::neighbour(entry_, true);
      return *this;
    }
    Iterator& operator--() noexcept {
      entry_ = entry_ ? Tree::neighbour(entry_, false) : Tree::farthest(tree_->root(), true);
      return *this;
    }
    Iterator operator++(int) noexcept { return std::exchange(*this, std::next(*this)); }
    Iterator operator--(int) noexcept { return std::exchange(*this, std::prev(*this)); }

   private:
    friend OrderedMap;
    Iterator(const Tree& tree, Ref<Entry> entry) noexcept : tree_(&tree), entry_(entry) {}

    const Tree* tree_ = nullptr;
    Ref<Entry> entry_;
  };

  OrderedMap() = default;
  OrderedMap(const OrderedMap&) = delete;
  OrderedMap& operator=(const OrderedMap&) = delete;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  [[nodiscard]] Iterator begin() const noexcept {
    return {tree_, Tree::farthest(tree_.root(), false)};
  }
  [[nodiscard]] Iterator end() const noexcept { return {tree_, nullptr}; }

  /// The first entry whose key is not less than `key`.
  [[nodiscard]] Iterator lower_bound(const Probe& key) const {
    return {tree_, search([&](const Probe& stored) { return Less()(stored, key); }).after};
  }
  /// The first entry whose key is greater than `key`.
  [[nodiscard]] Iterator upper_bound(const Probe& key) const {
    return {tree_, search([&](const Probe& stored) { return !Less()(key, stored); }).after};
  }

  /// Null if there is none.
  [[nodiscard]] Entry* find(const Probe& key) const {
    const Ref<Entry> entry = lower_bound(key).entry_;
    return has_key(entry, key) ? &*entry : nullptr;
  }
  [[nodiscard]] bool contains(const Probe& key) const { return find(key) != nullptr; }

  /// Returns whether there was one.
  bool erase(const Probe& key) {
    const Iterator position = lower_bound(key);
    if (!has_key(position.entry_, key)) return false;
    erase(position);
    return true;
  }
  /// Returns the next position.
  Iterator erase(Iterator position) noexcept {
    const Iterator next = std::next(position);
    tree_.erase(position.entry_);
    --size_;
    return next;
  }

  void clear() noexcept {
    tree_.clear();
    size_ = 0;
  }

  // These throw OutOfMemory, and then leave the map as it was.

  /// The entry for `key`. A new one has a null, zero or default-constructed value.
  Entry& emplace(Mutator& mutator, const Probe& key) {
    return emplace(mutator, detail::self(this), key);
  }
  /// Sets the value for `key`, and returns whether the key is new.
  bool put(Mutator& mutator, const Probe& key, typename detail::Element<V>::Value value) {
    return put(mutator, detail::self(this), key, value);
  }

  // The same for a map in a Local or a Root, as `stacks=precise` needs.

  template <detail::Leads<OrderedMap> S>
  static Entry& emplace(Mutator& mutator, const S& map, const Probe& key) {
    const Place place = map->search([&](const Probe& stored) { return Less()(stored, key); });
    if (has_key(place.after, key)) return *place.after;
    const Local<Entry> parent(mutator, place.parent);
    const Ref<Entry> entry = mutator.make<Entry>(Rules::make(mutator, key));
    map->tree_.insert(entry, parent, place.side);
    ++map->size_;
    return *entry;
  }

  template <detail::Leads<OrderedMap> S>
  static bool put(Mutator& mutator, const S& map, const Probe& key,
                  typename detail::Element<V>::Value value) {
    const typename detail::Element<V>::Kept kept(mutator, value);
    const std::size_t before = map->size_;
    Entry& entry = emplace(mutator, map, key);
    entry.value = kept.get();
    return map->size_ != before;
  }

 private:
  /// A gap between two entries.
  struct Place {
    Ref<Entry> after;
    Ref<Entry> parent;  ///< Of a new entry there.
    bool side = false;
  };

  template <class IsBefore>
  [[nodiscard]] Place search(IsBefore is_before) const {
    Place place;
    for (Ref<Entry> entry = tree_.root(); entry; entry = entry->children_[place.side]) {
      place.parent = entry;
      place.side = is_before(Rules::probe(entry->key_));
      if (!place.side) place.after = entry;
    }
    return place;
  }

  static bool has_key(Ref<Entry> lower_bound, const Probe& key) {
    return lower_bound && !Less()(key, Rules::probe(lower_bound->key_));
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
