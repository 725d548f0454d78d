#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "tessera/detail/element.hpp"
#include "tessera/identity.hpp"
#include "tessera/weak.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// A managed table from objects, by identity, to values. An entry goes when its key does.
/// `make<WeakMap<K, V>>()` makes an empty one.
template <class K, class V>
class WeakMap {
 public:
  using Entry = Ephemeron<K, V>;

 private:
  // Linear probing. A bucket stays taken, with its entry erased or expired, until the next rehash.
  struct Bucket {
    Field<Entry> entry;
    std::uint32_t tag = 0;  ///< The key's hash with `in_use` set, or zero.
    static constexpr auto fields = tessera::fields<Bucket>(&Bucket::entry);

    [[nodiscard]] bool is_live() const noexcept { return entry && !entry->has_expired(); }
  };

  Field<Array<Bucket>> table_;
  std::size_t taken_ = 0;

 public:
  static constexpr auto fields = tessera::fields<WeakMap>(&WeakMap::table_);

  /// Null if there is none.
  [[nodiscard]] Ref<V> get(Ref<K> key) const noexcept {
    const Bucket* const bucket = find(key);
    return bucket != nullptr ? bucket->entry->held_value() : nullptr;
  }
  [[nodiscard]] bool contains(Ref<K> key) const noexcept { return find(key) != nullptr; }

  /// Returns whether there was one.
  bool erase(Ref<K> key) noexcept {
    Bucket* const bucket = find(key);
    if (bucket != nullptr) bucket->entry = nullptr;
    return bucket != nullptr;
  }

  /// Returns the first entry at or after `position` that still has its key, and moves that past it;
  /// or returns null. A walk from zero meets each once, provided that none is put meanwhile.
  Ref<Entry> next(std::size_t& position) const noexcept {
    while (position < buckets()) {
      if (const Ref<Entry> entry = table_[position++].entry; entry && entry->key()) return entry;
    }
    return nullptr;
  }

  /// A null key is ignored. Throws OutOfMemory, and then leaves the map as it was.
  static void put(Mutator& mutator, Handle<WeakMap> map, Ref<K> key, Ref<V> value) {
    const Local<K> held(mutator, key);
    const Local<Entry> entry(mutator, Entry::make(mutator, key, value));
    if (!held) return;
    Bucket* bucket = map->find(held);
    if (bucket == nullptr) {
      if (map->taken_ >= map->buckets() / 4 * 3) rehash(mutator, map);
      bucket = &take(*map->table_, identity_hash(held) | in_use);
      ++map->taken_;
    }
    bucket->entry = entry;
  }

 private:
  static constexpr std::uint32_t in_use = std::uint32_t{1} << 31;

  [[nodiscard]] std::size_t buckets() const noexcept { return table_ ? table_->size() : 0; }

  [[nodiscard]] Bucket* find(Ref<K> key) const noexcept {
    if (taken_ == 0 || !key) return nullptr;
    Array<Bucket>& table = *table_;
    const std::uint32_t tag = identity_hash(key) | in_use;
    for (std::size_t at = tag;; ++at) {
      Bucket& bucket = table[at & (table.size() - 1)];
      if (bucket.tag == tag && bucket.entry && bucket.entry->has_key(key)) return &bucket;
      if (bucket.tag == 0) return nullptr;
    }
  }

  static Bucket& take(Array<Bucket>& table, std::uint32_t tag) noexcept {
    std::size_t at = tag;
    while (table[at &= table.size() - 1].tag != 0) ++at;
    table[at].tag = tag;
    return table[at];
  }

  template <class Visit>
  static void for_each_live(Mutator& mutator, Handle<WeakMap> map, Visit visit) {
    for (std::size_t at = 0; at < map->buckets(); ++at) {
      if (at % detail::poll_stride == 0) mutator.poll();
      if (const Bucket& bucket = map->table_[at]; bucket.is_live()) visit(bucket);
    }
  }

  [[gnu::noinline]] static void rehash(Mutator& mutator, Handle<WeakMap> map) {
    std::size_t live = 0;
    for_each_live(mutator, map, [&](const Bucket& /*bucket*/) { ++live; });
    const Local<Array<Bucket>> table(mutator,
                                     mutator.make_array<Bucket>(std::bit_ceil(2 * live + 4)));
    map->taken_ = 0;
    for_each_live(mutator, map, [&](const Bucket& bucket) {
      take(*table, bucket.tag).entry = bucket.entry;
      ++map->taken_;
    });
    map->table_ = table;
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
