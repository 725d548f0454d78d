#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tessera/detail/element.hpp"
#include "tessera/detail/probing.hpp"
#include "tessera/identity.hpp"
#include "tessera/string.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// Text and its hash, which differs from process to process. Make one to hash a key only once.
class HashedText {
 public:
  template <std::convertible_to<std::string_view> S>
  HashedText(const S& text) noexcept : text_(text), hash_(abi::hash_bytes(text_)) {}

  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  /// A HashMap uses the low 32 bits, so the others can choose among maps.
  [[nodiscard]] std::uint64_t hash() const noexcept { return hash_; }

 private:
  std::string_view text_;
  std::uint64_t hash_;
};

namespace detail {

/// What a map with keys of type K looks up by, and how it makes a key of that.
template <class K>
struct KeyRules {
  static_assert(std::is_integral_v<K> || std::is_enum_v<K>,
                "a key is a Field, an integer or an enumeration");
  using Probe = K;
  static std::uint32_t hash(K key) noexcept { return hash_word(static_cast<Word>(key)); }
  static bool matches(K stored, K key) noexcept { return stored == key; }
  static K make(Mutator& /*mutator*/, K key) noexcept { return key; }
};

template <class T>
struct KeyRules<Field<T>> {
  using Probe = Ref<T>;
  static std::uint32_t hash(Probe key) noexcept { return identity_hash(key); }
  static bool matches(const Field<T>& stored, Probe key) noexcept { return stored == key; }
  static Ref<T> make(Mutator& /*mutator*/, Probe key) noexcept { return key; }
};

template <>
struct KeyRules<Field<String>> {
  using Probe = HashedText;
  static std::uint32_t hash(const Probe& key) noexcept {
    return static_cast<std::uint32_t>(key.hash());
  }
  static bool matches(const Field<String>& stored, const Probe& key) noexcept {
    return stored->view() == key.text();
  }
  static Ref<String> make(Mutator& mutator, const Probe& key) {
    return String::make(mutator, key.text());
  }
};

}  // namespace detail

/// A managed hash table. A key is a `Field<String>`, found by its text; any other Field, found by
/// identity; or an integer. A value is whatever an Array can hold. `make<HashMap<K, V>>()` makes an
/// empty one, and one can be a member of a managed type.
template <class K, class V>
class HashMap {
  using Rules = detail::KeyRules<K>;

 public:
  /// A HashedText or anything that a string_view can be made from; a Ref; or the integer.
  using Probe = typename Rules::Probe;

  /// Entries change places whenever a key comes or goes.
  class Entry {
    friend HashMap;
    K key_{};
    std::uint32_t tag_ = 0;  ///< The key's hash with `in_use` set, or zero.

   public:
    V value{};
    [[nodiscard]] typename detail::Element<K>::Value key() const noexcept { return key_; }

    static constexpr auto fields = detail::fields_among(&Entry::key_, &Entry::value);
  };

 private:
  // Linear probing in a table whose size is a power of two, and which is at most three quarters
  // full. An entry that is not in use is as `make_array` left it.
  Field<Array<Entry>> table_;
  detail::Homes homes_;
  detail::WalkOrder order_;
  std::uint32_t size_ = 0;
  std::uint32_t reserved_ = 0;  ///< The map never shrinks by itself below room for this many.

 public:
  static constexpr auto fields = tessera::fields<HashMap>(&HashMap::table_);

  /// Meets each entry once, provided that no key comes or goes.
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;
    using pointer = Entry*;
    using reference = Entry&;

    Iterator() = default;

    Entry& operator*() const noexcept { return *entry_; }
    Entry* operator->() const noexcept { return entry_; }
    bool operator==(const Iterator& other) const noexcept { return entry_ == other.entry_; }

    Iterator& operator++() noexcept {
      entry_ = map_->next(position_);
      return *this;
    }
    Iterator operator++(int) noexcept { return std::exchange(*this, std::next(*this)); }

   private:
    friend HashMap;
    explicit Iterator(const HashMap& map) noexcept : map_(&map) { ++*this; }

    const HashMap* map_ = nullptr;
    std::size_t position_ = 0;
    Entry* entry_ = nullptr;
  };

  HashMap() = default;
  HashMap(const HashMap&) = delete;  // The two would share their entries.
  HashMap& operator=(const HashMap&) = default;

  [[nodiscard]] Iterator begin() const noexcept { return Iterator(*this); }
  [[nodiscard]] Iterator end() const noexcept { return {}; }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// Null if there is none.
  [[nodiscard]] Entry* find(const Probe& key) const noexcept {
    return size_ != 0 ? find(key, Rules::hash(key) | in_use) : nullptr;
  }
  [[nodiscard]] bool contains(const Probe& key) const noexcept { return find(key) != nullptr; }

  /// Returns whether there was one.
  bool erase(const Probe& key) noexcept {
    Entry* const entry = find(key);
    if (entry != nullptr) erase(*entry);
    return entry != nullptr;
  }

  /// Later entries may move back to fill the gap.
  void erase(Entry& entry) noexcept {
    Array<Entry>& table = *table_;
    const std::size_t mask = table.size() - 1;
    auto gap = static_cast<std::size_t>(&entry - table.data());
    std::size_t at = gap;
    while (table[at = (at + 1) & mask].tag_ != 0) {
      if (((at - homes_.of(table[at].tag_)) & mask) < ((at - gap) & mask))
        continue;  // Its home is past the gap.
      table[gap] = table[at];
      gap = at;
    }
    table[gap] = table[at];
    --size_;
  }

  /// Gives up the storage too.
  void clear() noexcept {
    table_ = nullptr;
    order_ = {};
    size_ = reserved_ = 0;
  }

  /// Returns the first entry at or after `position` and moves that past it, or returns null. A walk
  /// from zero meets each entry once, even if objects move, provided that no key comes or goes.
  Entry* next(std::size_t& position) const noexcept {
    const Ref<Array<Entry>> table = table_;
    return order_.next(position, table ? table->size() : 0,
                       [&](std::size_t at) { return table[at].tag_ != 0 ? &table[at] : nullptr; });
  }
  [[nodiscard]] std::size_t positions() const noexcept { return table_ ? table_->size() : 0; }

  // These throw OutOfMemory, and then leave the map's contents as they were.

  /// The entry for `key`. A new one has a null, zero or default-constructed value.
  Entry& emplace(Mutator& mutator, const Probe& key) {
    return emplace(mutator, detail::self(this), key);
  }
  /// Sets the value for `key`, and returns whether the key is new.
  bool put(Mutator& mutator, const Probe& key, typename detail::Element<V>::Value value) {
    return put(mutator, detail::self(this), key, value);
  }
  /// Makes room for `size` entries.
  void reserve(Mutator& mutator, std::size_t size) { reserve(mutator, detail::self(this), size); }
  /// Gives up the room that the entries do not need. It leaves room for an eighth more, so that a
  /// map whose size hovers is not moved to and fro.
  void shrink_to_fit(Mutator& mutator) { shrink_to_fit(mutator, detail::self(this)); }

  // The same for a map in a Local or a Root, as `stacks=precise` needs.

  template <detail::Leads<HashMap> S>
  static Entry& emplace(Mutator& mutator, const S& source, const Probe& key) {
    const detail::Lent<S> map = source;
    const std::uint32_t tag = Rules::hash(key) | in_use;
    if (Entry* const found = map->empty() ? nullptr : map->find(key, tag)) {
      if constexpr (!detail::checked) return *found;
      const auto position = static_cast<std::size_t>(found - map->table_->data());
      mutator.poll();
      return map->table_[position];
    }
    const typename detail::Element<K>::Kept kept(mutator, Rules::make(mutator, key));
    if constexpr (detail::checked) mutator.poll();
    Entry* entry = nullptr;
    while ((entry = map->usable_vacancy(tag)) == nullptr) rehash(mutator, map, map->next_length());
    entry->key_ = kept.get();
    entry->tag_ = tag;
    ++map->size_;
    return *entry;
  }

  template <detail::Leads<HashMap> S>
  static bool put(Mutator& mutator, const S& source, const Probe& key,
                  typename detail::Element<V>::Value value) {
    const detail::Lent<S> map = source;
    const typename detail::Element<V>::Kept kept(mutator, value);
    const std::size_t before = map->size_;
    Entry& entry = emplace(mutator, map, key);
    entry.value = kept.get();
    return map->size_ != before;
  }

  template <detail::Leads<HashMap> S>
  static void reserve(Mutator& mutator, const S& source, std::size_t size) {
    const detail::Lent<S> map = source;
    if constexpr (detail::checked) mutator.poll();
    if (size > room_in(map->positions())) rehash(mutator, map, positions_for(size));
    map->reserved_ = std::max(map->reserved_, static_cast<std::uint32_t>(size));
  }

  template <detail::Leads<HashMap> S>
  static void shrink_to_fit(Mutator& mutator, const S& source) {
    const detail::Lent<S> map = source;
    if constexpr (detail::checked) mutator.poll();
    const std::size_t enough = positions_for(map->size() + map->size() / 8);
    if (enough < map->positions()) rehash(mutator, map, enough);
    map->reserved_ = 0;
  }

 private:
  static constexpr std::uint32_t in_use = std::uint32_t{1} << 31;
  /// By chance, fewer than one insertion in 10^8 passes this many entries, even in a full table.
  static constexpr std::size_t longest_search = 512;

  static constexpr std::size_t room_in(std::size_t positions) noexcept { return positions / 4 * 3; }

  static constexpr std::size_t positions_for(std::size_t size) noexcept {
    std::size_t positions = 4;
    while (room_in(positions) < size && positions <= in_use) positions *= 2;
    return positions;
  }

  [[nodiscard]] Entry* find(const Probe& key, std::uint32_t tag) const noexcept {
    Array<Entry>& table = *table_;
    for (std::size_t at = homes_.of(tag);; ++at) {
      Entry& entry = table[at & (table.size() - 1)];
      if (entry.tag_ == tag && Rules::matches(entry.key_, key)) return &entry;
      if (entry.tag_ == 0) return nullptr;
    }
  }

  /// Like `home`, the result is not yet reduced to the table's length.
  static std::size_t vacancy(const Array<Entry>& table, std::size_t home) noexcept {
    while (table[home & (table.size() - 1)].tag_ != 0) ++home;
    return home;
  }

  /// Where a new key goes. Null if the table should first be replaced, by one of `next_length`.
  Entry* usable_vacancy(std::uint32_t tag) noexcept {
    const std::size_t length = positions();
    if (size_ >= room_in(length) || (order_.turn(length) && fitting_length() < length))
      return nullptr;
    Array<Entry>& table = *table_;
    const std::size_t home = homes_.of(tag);
    const std::size_t at = vacancy(table, home);
    // Erasing in the order of a walk, while other keys come, crowds the part yet to be walked.
    return at - home <= longest_search ? &table[at & (length - 1)] : nullptr;
  }

  [[nodiscard]] std::size_t fitting_length() const noexcept {
    return positions_for(std::max<std::size_t>(2 * size(), reserved_));
  }

  [[nodiscard]] std::size_t next_length() const noexcept {
    return size_ >= room_in(positions()) ? positions_for(size() + 1)
                                         : std::min(fitting_length(), positions());
  }

  template <class Lent>
  [[gnu::noinline]] static void rehash(Mutator& mutator, Lent map, std::size_t length) {
    if (length > in_use) {
      throw OutOfMemory("tessera: out of memory: a HashMap holds at most 1610612736 entries");
    }
    const Local<Array<Entry>> table(mutator, mutator.make_array<Entry>(length));
    // Growth only thins entries out, and with the same seed it writes them in order.
    const std::size_t before = map->positions();
    const bool keeps_seed = length > before && before >= detail::Homes::shortest_seeded;
    const detail::Homes homes = keeps_seed ? map->homes_ : detail::Homes(table);
    for (std::size_t at = 0; at < before; mutator.poll()) {
      const Array<Entry>& from = *map->table_;
      Array<Entry>& to = *table;
      for (const std::size_t end = std::min(before, at + detail::poll_stride); at < end; ++at) {
        if (from[at].tag_ != 0) to[vacancy(to, homes.of(from[at].tag_)) & (length - 1)] = from[at];
      }
    }
    map->table_ = table;
    map->homes_ = homes;
    map->order_ = {};
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
