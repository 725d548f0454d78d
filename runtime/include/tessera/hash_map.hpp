#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tessera/detail/element.hpp"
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

/// Lists those of two members that hold references.
template <class T, class A, class B>
constexpr auto fields_among(A T::*a, B T::*b) noexcept {
  if constexpr (has_slots<A>() && has_slots<B>()) {
    return fields<T>(a, b);
  } else if constexpr (has_slots<A>()) {
    return fields<T>(a);
  } else if constexpr (has_slots<B>()) {
    return fields<T>(b);
  } else {
    return fields<T>();
  }
}

}  // namespace detail

/// A managed hash table. A key is a `Field<String>`, found by its text; any other Field, found by
/// identity; or an integer. A value is whatever an Array can hold. `make<HashMap<K, V>>()` makes an
/// empty one. What may move objects is a static function, since `this` would go stale.
template <class K, class V>
class HashMap {
  using Rules = detail::KeyRules<K>;

 public:
  /// A HashedText or anything that a string_view can be made from; a Ref; or the integer.
  using Probe = typename Rules::Probe;

  /// Pointers to an Entry die at the next call that takes the Mutator, or that erases.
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
  std::size_t size_ = 0;

 public:
  static constexpr auto fields = tessera::fields<HashMap>(&HashMap::table_);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// Null if there is none.
  [[nodiscard]] Entry* find(const Probe& key) const noexcept {
    if (size_ == 0) return nullptr;
    Array<Entry>& table = *table_;
    const std::uint32_t tag = Rules::hash(key) | in_use;
    for (std::size_t at = tag;; ++at) {
      Entry& entry = table[at & (table.size() - 1)];
      if (entry.tag_ == tag && Rules::matches(entry.key_, key)) return &entry;
      if (entry.tag_ == 0) return nullptr;
    }
  }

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
      if (((at - table[at].tag_) & mask) < ((at - gap) & mask))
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
    size_ = 0;
  }

  /// Returns the first entry at or after `position` and moves that past it, or returns null. A walk
  /// from zero meets each entry once, even if objects move, provided that no key comes or goes.
  Entry* next(std::size_t& position) const noexcept {
    for (const std::size_t end = positions(); position < end;) {
      if (Entry& entry = table_[position++]; entry.tag_ != 0) return &entry;
    }
    return nullptr;
  }
  [[nodiscard]] std::size_t positions() const noexcept { return table_ ? table_->size() : 0; }

  // These throw OutOfMemory, and then leave the map's contents as they were.

  /// The entry for `key`. A new one has a null, zero or default-constructed value.
  static Entry& emplace(Mutator& mutator, Handle<HashMap> map, const Probe& key) {
    if (Entry* const found = map->find(key)) {
      if constexpr (!detail::checked) return *found;
      const auto position = static_cast<std::size_t>(found - map->table_->data());
      mutator.poll();
      return map->table_[position];
    }
    const std::uint32_t tag = Rules::hash(key) | in_use;
    const typename detail::Element<K>::Kept kept(mutator, Rules::make(mutator, key));
    if constexpr (detail::checked) mutator.poll();
    if (map->size_ >= room_in(map->positions())) reserve(mutator, map, map->size_ + 1);
    Entry& entry = vacancy(*map->table_, tag);
    entry.key_ = kept.get();
    entry.tag_ = tag;
    ++map->size_;
    return entry;
  }

  /// Sets the value for `key`, and returns whether the key is new.
  static bool put(Mutator& mutator, Handle<HashMap> map, const Probe& key,
                  typename detail::Element<V>::Value value) {
    const typename detail::Element<V>::Kept kept(mutator, value);
    const std::size_t before = map->size_;
    Entry& entry = emplace(mutator, map, key);
    entry.value = kept.get();
    return map->size_ != before;
  }

  /// Makes room for `size` entries.
  static void reserve(Mutator& mutator, Handle<HashMap> map, std::size_t size) {
    if constexpr (detail::checked) mutator.poll();
    if (size > room_in(map->positions())) rehash(mutator, map, size);
  }

  /// Gives up the room that the entries do not need.
  static void shrink_to_fit(Mutator& mutator, Handle<HashMap> map) {
    if constexpr (detail::checked) mutator.poll();
    if (positions_for(map->size_) < map->positions()) rehash(mutator, map, map->size_);
  }

 private:
  static constexpr std::uint32_t in_use = std::uint32_t{1} << 31;

  static constexpr std::size_t room_in(std::size_t positions) noexcept { return positions / 4 * 3; }

  static constexpr std::size_t positions_for(std::size_t size) noexcept {
    std::size_t positions = 4;
    while (room_in(positions) < size && positions <= in_use) positions *= 2;
    return positions;
  }

  static Entry& vacancy(Array<Entry>& table, std::size_t at) noexcept {
    while (table[at &= table.size() - 1].tag_ != 0) ++at;
    return table[at];
  }

  [[gnu::noinline]] static void rehash(Mutator& mutator, Handle<HashMap> map, std::size_t size) {
    if (size > room_in(in_use)) {
      throw OutOfMemory("tessera: out of memory: a HashMap holds at most 1610612736 entries");
    }
    const Local<Array<Entry>> table(mutator, mutator.make_array<Entry>(positions_for(size)));
    for (std::size_t at = 0, end = map->positions(); at < end; ++at) {
      if (const Entry& entry = map->table_[at]; entry.tag_ != 0)
        vacancy(*table, entry.tag_) = entry;
      if (at % detail::poll_stride == 0) mutator.poll();
    }
    map->table_ = table;
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
