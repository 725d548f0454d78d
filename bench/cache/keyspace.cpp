#include "bench/cache/keyspace.hpp"

#include <bit>
#include <chrono>

namespace tessera::cache {

Keyspace::Hold::Hold(Mutator& m, Keyspace& keyspace, Locks locks)
    : keyspace_(keyspace), locks_(locks) {
  for (; locks != 0; locks &= locks - 1) {
    keyspace.stripes_[static_cast<unsigned>(std::countr_zero(locks))].mutex.lock(m);
  }
}

Keyspace::Hold::~Hold() {
  for (; locks_ != 0; locks_ &= locks_ - 1) {
    keyspace_.stripes_[static_cast<unsigned>(std::countr_zero(locks_))].mutex.unlock();
  }
}

Keyspace::Keyspace(Mutator& m, std::size_t limit, bool may_evict)
    : max_memory(limit), evicts(may_evict) {
  for (auto& each : databases_) each = std::make_unique<Database>(m, totals_);
}

bool Keyspace::can_overdraw(std::size_t bytes) const {
  const std::size_t limit = max_memory;
  return limit == 0 || (bytes <= limit && totals_.used_bytes + bytes <= limit + limit / 2);
}

[[gnu::noinline]] bool Keyspace::evict_for(Mutator& m, std::minstd_rand& random,
                                           std::size_t bytes) {
  // A request evicts more than it can add, and leaves the rest of a large excess to `tidy`.
  constexpr std::size_t most_cost_of_a_byte = 64;
  if (!evicts || bytes > max_memory) return false;
  for (std::size_t freed = 0; !fits(bytes) && freed <= most_cost_of_a_byte * bytes;) {
    const std::optional<std::size_t> cost = evict(m, random);
    if (!cost) return fits(bytes);
    freed += *cost;
  }
  return true;
}

/// Removes the least recently used of a sample of keys, and returns its cost. None if there is
/// none.
std::optional<std::size_t> Keyspace::evict(Mutator& m, std::minstd_rand& random) {
  constexpr std::size_t sample = 16;
  constexpr std::size_t from_each = 4;
  struct {
    Database* database = nullptr;
    std::size_t shard = 0;
    std::size_t position = 0;
    std::int64_t used = std::numeric_limits<std::int64_t>::max();
  } oldest;

  std::size_t seen = 0;
  for (std::size_t i = random(), end = i + shard_count; i < end && seen < sample; ++i) {
    const std::size_t index = i % shard_count;
    const Hold hold(m, *this, lock_of(index));
    for (const auto& each : databases_) {
      const Ref<Shard> shard = each->keys() != 0 ? each->shard(index) : nullptr;
      if (!shard || shard->map.empty()) continue;
      const Shard::Map& map = shard->map;
      std::size_t at = random() % map.positions();
      for (std::size_t left = std::min(from_each, map.size()); left != 0; --left, ++seen) {
        const Shard::Map::Entry* entry = map.next(at);
        if (entry == nullptr) entry = map.next(at = 0);
        if (entry->value.used < oldest.used)
          oldest = {each.get(), index, at - 1, entry->value.used};
      }
    }
  }
  if (oldest.database == nullptr) return std::nullopt;

  // If another thread has used or removed it since, the caller tries again.
  const Hold hold(m, *this, lock_of(oldest.shard));
  const Ref<Shard> shard = oldest.database->shard(oldest.shard);
  Shard::Map::Entry* const entry = shard ? shard->map.next(oldest.position) : nullptr;
  if (entry == nullptr || entry->value.used != oldest.used) return 0;
  ++totals_.evicted;
  return oldest.database->remove(oldest.shard, *entry);
}

bool Keyspace::tidy(Mutator& m) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(1);
  // Requests see to a small excess themselves.
  const std::size_t limit = max_memory;
  while (evicts && limit != 0 && totals_.used_bytes > limit + limit / 64 && evict(m, random_)) {
    if (Clock::now() > deadline) return true;
  }

  const Time now = Instant::now().time;
  bool found_much = false;
  for (std::size_t begun = 0; begun <= database_count;) {
    Database& swept = database(swept_database_);
    if (sweep_.position == 0 && swept.keys() == 0) sweep_.shard = shard_count - 1;
    const bool works = sweep_.position != 0 || swept.needs_sweep(sweep_.shard, now);
    if (works) {
      const Hold hold(m, *this, lock_of(sweep_.shard));
      found_much |= swept.sweep_slice(m, sweep_, now);
    }
    if (sweep_.position == 0 && ++sweep_.shard == shard_count) {
      sweep_.shard = 0;
      swept_database_ = (swept_database_ + 1) % database_count;
      ++begun;
    }
    if (works && Clock::now() > deadline) return found_much;
  }
  return false;
}

}  // namespace tessera::cache
