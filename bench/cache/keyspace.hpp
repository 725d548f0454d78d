#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <random>
#include <tessera/mutex.hpp>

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

/// "string", "list", "hash", "set" or "zset".
std::string_view type_name(Ref<Any> object);

/// Every key. They are spread over many small maps, so that resizing one delays no request for
/// long, and those over a few locks, so that a request can take all that it needs in order.
class Keyspace {
 public:
  using Shard = HashMap<Field<String>, Item>;
  using Locks = std::uint32_t;  ///< A bit for each.

  static constexpr std::size_t shard_count = 1024;
  static constexpr Locks all_locks = ~Locks{0};

  static std::size_t shard_of(const HashedText& key) { return (key.hash() >> 32) % shard_count; }
  static Locks lock_of(std::size_t shard) { return Locks{1} << shard % lock_count; }

  class Hold {
   public:
    Hold(Mutator& m, Keyspace& keyspace, Locks locks);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    Keyspace& keyspace_;
    Locks locks_;
  };

  explicit Keyspace(Mutator& m);

  // With the lock of the key or the shard. An Item* lasts until a key comes or goes.

  /// Null if there is none, or it has expired. It does not count as a use.
  Item* find(const HashedText& key, Instant now);
  /// Keeps the expiry of a key that is there, so `find` it first, or set that.
  Item& put(Mutator& m, const HashedText& key, Ref<Any> object, Instant now);
  void set_expiry(const HashedText& key, Item& item, Time expires);
  bool erase(const HashedText& key, Instant now);
  /// Notes that a collection has grown, or by wrapping round, shrunk.
  void charge(std::size_t bytes) { used_bytes_ += bytes; }
  [[nodiscard]] Ref<Shard> shard(std::size_t index) const { return shards_[index]; }

  /// With every lock.
  void clear();

  // With no lock.

  /// Removes the least recently used of a sample of keys. Returns false if there are none.
  bool evict(Mutator& m, std::minstd_rand& random);
  /// Does a turn of removing expired keys and trimming maps. For one thread.
  void tidy(Mutator& m);

  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] std::size_t keys() const { return keys_; }
  [[nodiscard]] std::size_t expiring() const { return expiring_; }
  [[nodiscard]] std::uint64_t expired() const { return expired_; }
  [[nodiscard]] std::uint64_t evicted() const { return evicted_; }

 private:
  static constexpr std::size_t lock_count = std::numeric_limits<Locks>::digits;
  static constexpr Time not_due = std::numeric_limits<Time>::max();

  struct alignas(64) Stripe {
    Mutex mutex;
  };

  void remove(std::size_t shard, Shard::Entry& entry);
  bool sweep(Mutator& m, std::size_t index, Time now);

  Root<Array<Field<Shard>>> shards_;
  std::array<Stripe, lock_count> stripes_;
  /// A shard needs no sweep before this. Written with its lock.
  std::array<std::atomic<Time>, shard_count> due_;
  std::size_t next_sweep_ = 0;

  std::atomic<std::size_t> used_bytes_{0};
  std::atomic<std::size_t> keys_{0};
  std::atomic<std::size_t> expiring_{0};
  std::atomic<std::uint64_t> expired_{0};
  std::atomic<std::uint64_t> evicted_{0};
};

inline bool has_expired(const Item& item, Time now) {
  return item.expires != never && now > item.expires;
}

}  // namespace tessera::cache
