#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "tessera/detail/element.hpp"
#include "tessera/detail/probing.hpp"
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
  // Only a key with the same hash can use it meanwhile, so no order of erasing crowds the table.
  struct Bucket {
    Field<Entry> entry;
    std::uint32_t tag = 0;  ///< The key's hash with `in_use` set, or zero.
    static constexpr auto fields = tessera::fields<Bucket>(&Bucket::entry);

    [[nodiscard]] bool is_live() const noexcept { return entry && !entry->has_expired(); }
  };

  Field<Array<Bucket>> table_;
  detail::Homes homes_;
  detail::WalkOrder order_;
  std::size_t taken_ = 0;

 public:
  static constexpr auto fields = tessera::fields<WeakMap>(&WeakMap::table_);

  WeakMap() = default;
  WeakMap(const WeakMap&) = delete;  // The two would share their entries.
  WeakMap& operator=(const WeakMap&) = default;

  /// Null if there is none.
  [[gnu::always_inline]] [[nodiscard]] Ref<V> get(Ref<K> key) const noexcept {
    const Bucket* const bucket = find(key);
    return bucket != nullptr ? bucket->entry->held_value() : nullptr;
  }
  [[gnu::always_inline]] [[nodiscard]] bool contains(Ref<K> key) const noexcept {
    return find(key) != nullptr;
  }

  /// Returns whether there was one.
  bool erase(Ref<K> key) noexcept {
    Bucket* const bucket = find(key);
    if (bucket != nullptr) bucket->entry = nullptr;
    return bucket != nullptr;
  }

  /// Returns the first entry at or after `position` that still has its key, and moves that past it;
  /// or returns null. A walk from zero meets each once, provided that none is put meanwhile.
  Ref<Entry> next(std::size_t& position) const noexcept {
    return order_.next(position, buckets(), [&](std::size_t at) {
      const Ref<Entry> entry = table_[at].entry;
      return entry && entry->key() ? entry : nullptr;
    });
  }

  /// A null key is ignored. Throws OutOfMemory, and then leaves the map as it was.
  void put(Mutator& mutator, Ref<K> key, Ref<V> value) {
    put(mutator, detail::self(this), key, value);
  }

  /// The same for a map in a Local or a Root, as `stacks=precise` needs.
  template <detail::Leads<WeakMap> S>
  static void put(Mutator& mutator, const S& source, Ref<K> key, Ref<V> value) {
    const detail::Lent<S> map = source;
    const Local<K> held(mutator, key);
    const Local<Entry> entry(mutator, Entry::make(mutator, key, value));
    if (!held) return;
    Bucket* bucket = map->find(held);
    if (bucket == nullptr) {
      if (map->order_.turn(map->buckets()) || map->taken_ >= map->buckets() / 4 * 3)
        rehash(mutator, map);
      bucket = &map->take(identity_hash(held) | in_use);
    } else if (!bucket->entry->key()) {
      map->order_.forget_gap();  // The key has been resurrected, and walks meet it again.
    }
    bucket->entry = entry;
  }

 private:
  static constexpr std::uint32_t in_use = std::uint32_t{1} << 31;

  [[nodiscard]] std::size_t buckets() const noexcept { return table_ ? table_->size() : 0; }

  [[gnu::always_inline]] [[nodiscard]] Bucket* find(Ref<K> key) const noexcept {
    if (taken_ == 0 || !key) return nullptr;
    Array<Bucket>& table = *table_;
    const std::uint32_t tag = identity_hash(key) | in_use;
    for (std::size_t at = homes_.of(tag);; ++at) {
      Bucket& bucket = table[at & (table.size() - 1)];
      if (bucket.tag == tag && bucket.entry && bucket.entry->has_key(key)) return &bucket;
      if (bucket.tag == 0) return nullptr;
    }
  }

  Bucket& take(std::uint32_t tag) noexcept {
    Array<Bucket>& table = *table_;
    for (std::size_t at = homes_.of(tag);; ++at) {
      Bucket& bucket = table[at & (table.size() - 1)];
      if (bucket.tag == tag && !bucket.entry) return bucket;
      if (bucket.tag != 0) continue;
      bucket.tag = tag;
      ++taken_;
      return bucket;
    }
  }

  template <class Visit>
  static void for_each_live(Mutator& mutator, Handle<Array<Bucket>> table, Visit visit) {
    for (std::size_t at = 0; table && at < table->size(); ++at) {
      if (at % detail::poll_stride == 0) mutator.poll();
      if (const Bucket& bucket = table[at]; bucket.is_live()) visit(bucket);
    }
  }

  template <class Lent>
  [[gnu::noinline]] static void rehash(Mutator& mutator, Lent map) {
    const Local<Array<Bucket>> old(mutator, map->table_);
    std::size_t live = 0;
    for_each_live(mutator, old, [&](const Bucket& /*bucket*/) { ++live; });
    const Ref<Array<Bucket>> table = mutator.make_array<Bucket>(std::bit_ceil(2 * live + 4));
    map->table_ = table;
    map->homes_ = detail::Homes(table);
    map->order_ = {};
    map->taken_ = 0;
    for_each_live(mutator, old,
                  [&](const Bucket& bucket) { map->take(bucket.tag).entry = bucket.entry; });
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
