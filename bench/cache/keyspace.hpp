#pragma once

#include <memory>
#include <tessera/mutex.hpp>

#include "bench/cache/database.hpp"

namespace tessera::cache {

/// The databases, their locks and their memory limit. There are few locks, so that a request or a
/// transaction can take all that it needs in order.
class Keyspace {
 public:
  static constexpr std::size_t database_count = 16;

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

  Keyspace(Mutator& m, std::size_t limit, bool may_evict);

  [[nodiscard]] Database& database(std::size_t index) const { return *databases_[index]; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

  /// Whether a command that holds locks, and so cannot evict, may add much more than its request.
  [[nodiscard]] bool can_overdraw(std::size_t bytes) const;

  // With no lock.

  /// Evicts for a request of this size. Returns false if it must be refused.
  bool make_room(Mutator& m, std::minstd_rand& random, std::size_t bytes) {
    return fits(bytes) || evict_for(m, random, bytes);
  }
  /// Does a short turn of evicting, removing expired keys and trimming maps. Returns whether it has
  /// left much to do. For one thread.
  bool tidy(Mutator& m);

  std::atomic<std::size_t> max_memory;  ///< Zero for no limit.
  std::atomic<bool> evicts;

 private:
  struct alignas(64) Stripe {
    Mutex mutex;
  };

  [[nodiscard]] bool fits(std::size_t bytes) const {
    const std::size_t limit = max_memory;
    return limit == 0 || totals_.used_bytes + bytes <= limit;
  }
  bool evict_for(Mutator& m, std::minstd_rand& random, std::size_t bytes);
  std::optional<std::size_t> evict(Mutator& m, std::minstd_rand& random);

  std::array<std::unique_ptr<Database>, database_count> databases_;
  std::array<Stripe, lock_count> stripes_;
  Totals totals_;

  // For `tidy`.
  alignas(64) std::size_t swept_database_ = 0;
  Database::Sweep sweep_;
  std::minstd_rand random_;
};

}  // namespace tessera::cache
