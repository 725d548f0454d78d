#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>

#include "bench/cache/values.hpp"

namespace tessera::cache {

/// Milliseconds since 1970.
using Time = std::int64_t;
inline constexpr Time never = -1;

struct Instant {
  static Instant now() noexcept;

  Time time;
  std::int64_t nanoseconds;
};

struct Item {
  Field<Any> object;
  Time expires = never;
  std::int64_t used = 0;  ///< The nanosecond of its last use.
  static constexpr auto fields = tessera::fields<Item>(&Item::object);
};

inline bool has_expired(const Item& item, Time now) {
  return item.expires != never && now > item.expires;
}

/// A key has the same shard in every database, and a shard's lock covers it in them all.
using Locks = std::uint32_t;  ///< A bit for each.
inline constexpr Locks all_locks = ~Locks{0};
inline constexpr std::size_t lock_count = std::numeric_limits<Locks>::digits;
inline constexpr std::size_t shard_count = 1024;

inline std::size_t shard_of(const HashedText& key) { return (key.hash() >> 32) % shard_count; }
inline Locks lock_of(std::size_t shard) { return Locks{1} << shard % lock_count; }

struct Shard {
  using Map = HashMap<Field<String>, Item>;

  Map map;
  std::size_t cost = 0;
  std::uint32_t expiring = 0;
  std::uint32_t turnover = 0;  ///< Counts the keys that have come or gone.
  static constexpr auto fields = tessera::fields<Shard>(&Shard::map);
};

/// Without its value. Every map is taken to be half full.
inline std::size_t cost_of_key(std::string_view key) {
  return 2 * sizeof(Shard::Map::Entry) + cost_of_text(key.size());
}

/// What is summed over the databases.
struct Totals {
  std::atomic<std::size_t> used_bytes{0};
  std::atomic<std::uint64_t> expired{0};
  std::atomic<std::uint64_t> evicted{0};
};

/// One set of keys. They are spread over many small maps, so that resizing one delays no request
/// for long.
class Database {
 public:
  struct Watchers {
    std::size_t count = 0;
    std::uint64_t changes = 0;  ///< Of the key, while it has been watched.
  };
  using Watched = std::pair<const std::string, Watchers>;

  /// A shard's sweep, which goes in slices between which its lock is free.
  struct Sweep {
    std::size_t shard = 0;
    std::size_t position = 0;    ///< Zero between sweeps.
    std::uint32_t turnover = 0;  ///< The shard's, at the end of the last slice.
  };

  Database(Mutator& m, Totals& totals);

  // With the lock of the key or the shard. An Item* lasts until a key comes or goes.

  /// Null if there is none, or it has expired. It does not count as a use.
  Item* find(const HashedText& key, Instant now);
  /// Keeps the expiry of a key that is there, so `find` it first, or set that.
  Item& put(Mutator& m, const HashedText& key, Ref<Any> object, Instant now);
  void set_expiry(const HashedText& key, Item& item, Time expires);
  /// Replaces whatever the key holds, and its expiry.
  Item& replace(Mutator& m, const HashedText& key, Ref<Any> object, Instant now,
                Time expires = never) {
    Item& item = put(m, key, object, now);
    if (expires != item.expires) set_expiry(key, item, expires);
    return item;
  }
  bool erase(const HashedText& key, Instant now);
  /// For a key that is there, and is not the new one.
  void move(Mutator& m, const HashedText& key, Database& to, const HashedText& new_key,
            Instant now);
  /// Notes a change within a key's object, which has grown, or by wrapping round, shrunk.
  void note_change(const HashedText& key, std::size_t growth);

  /// Null if it has no keys.
  [[nodiscard]] Ref<Shard> shard(std::size_t index) const { return shards_[index]; }
  /// Returns what the key had cost.
  std::size_t remove(std::size_t index, Shard::Map::Entry& entry);
  /// Removes expired keys, and at the shard's end trims it. Returns whether there was much to do.
  bool sweep_slice(Mutator& m, Sweep& sweep, Time now);

  /// The result lasts until as many calls of `unwatch`.
  Watched& watch(const HashedText& key);
  void unwatch(Watched& watched);

  // With every lock. Watches stay with the database.

  void clear();
  void swap_keys(Database& other, Instant now);

  // With no lock.

  [[nodiscard]] bool needs_sweep(std::size_t index, Time now) const { return now > due_[index]; }
  [[nodiscard]] std::size_t keys() const { return keys_; }
  [[nodiscard]] std::size_t expiring() const { return expiring_; }

 private:
  struct SecretHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return HashedText(text).hash(); }
  };
  using Watches = std::unordered_map<std::string, Watchers, SecretHash, std::equal_to<>>;

  static constexpr Time not_due = std::numeric_limits<Time>::max();

  [[nodiscard]] Shard::Map::Entry* entry_of(const HashedText& key) const;
  std::size_t unlink(std::size_t index, Shard::Map::Entry& entry);
  void touch(std::size_t index, std::string_view key);
  void sweep_by(std::size_t index, Time due);

  Totals& totals_;
  Root<Array<Field<Shard>>> shards_;
  std::atomic<std::size_t> keys_{0};
  std::atomic<std::size_t> expiring_{0};
  std::array<Watches, lock_count> watches_;
  /// A shard needs no sweep before this. Written with its lock.
  std::array<std::atomic<Time>, shard_count> due_;
};

}  // namespace tessera::cache
