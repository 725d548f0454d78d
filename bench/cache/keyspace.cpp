#include "bench/cache/keyspace.hpp"

#include <bit>
#include <chrono>

namespace tessera::cache {
namespace {

std::size_t cost_of(Ref<Any> object) {
  if (const auto text = object.as<String>()) return cost_of_text(text->size());
  if (const auto text = object.as<GrowingText>()) return cost_of_text(text->capacity());
  if (const auto list = object.as<List>()) return list->cost;
  if (const auto hash = object.as<Hash>()) return hash->cost;
  if (const auto set = object.as<Set>()) return set->cost;
  return object.as<SortedSet>()->cost;
}

}  // namespace

Instant Instant::now() noexcept {
  const std::chrono::nanoseconds since = std::chrono::system_clock::now().time_since_epoch();
  return {since.count() / 1'000'000, since.count()};
}

std::string_view type_name(Ref<Any> object) {
  return text_of(object)     ? "string"
         : object.as<List>() ? "list"
         : object.as<Hash>() ? "hash"
         : object.as<Set>()  ? "set"
                             : "zset";
}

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

Keyspace::Keyspace(Mutator& m) : shards_(m, m.make_array<Field<Shard>>(shard_count)) {
  for (std::size_t i = 0; i < shard_count; ++i) {
    shards_[i] = m.make<Shard>();
    due_[i] = not_due;
  }
}

Item* Keyspace::find(const HashedText& key, Instant now) {
  Shard::Entry* const entry = shards_[shard_of(key)]->find(key);
  if (entry == nullptr) return nullptr;
  if (!has_expired(entry->value, now.time)) return &entry->value;
  remove(shard_of(key), *entry);
  ++expired_;
  return nullptr;
}

Item& Keyspace::put(Mutator& m, const HashedText& key, Ref<Any> object, Instant now) {
  Item& item = shards_[shard_of(key)]->emplace(m, key).value;
  std::size_t growth = cost_of(object);
  if (item.object) {
    growth -= cost_of(item.object);
  } else {
    growth += cost_of_entry<Shard>(key.text());
    ++keys_;
  }
  if (growth != 0) charge(growth);
  item.object = object;
  item.used = now.nanoseconds;
  return item;
}

void Keyspace::set_expiry(const HashedText& key, Item& item, Time expires) {
  if ((item.expires == never) != (expires == never)) expires == never ? --expiring_ : ++expiring_;
  item.expires = expires;
  if (std::atomic<Time>& due = due_[shard_of(key)]; expires != never && expires < due)
    due = expires;
}

bool Keyspace::erase(const HashedText& key, Instant now) {
  Shard::Entry* const entry = shards_[shard_of(key)]->find(key);
  if (entry == nullptr) return false;
  const bool was_live = !has_expired(entry->value, now.time);
  if (!was_live) ++expired_;
  remove(shard_of(key), *entry);
  return was_live;
}

void Keyspace::remove(std::size_t shard, Shard::Entry& entry) {
  used_bytes_ -= cost_of_entry<Shard>(entry.key()->view()) + cost_of(entry.value.object);
  --keys_;
  if (entry.value.expires != never) --expiring_;
  Shard& map = *shards_[shard];
  map.erase(entry);
  if (map.empty()) {
    map.clear();
  } else if (map.size() < map.positions() / 8) {
    due_[shard] = 0;
  }
}

void Keyspace::clear() {
  for (const Field<Shard>& map : *shards_) map->clear();
  used_bytes_ = keys_ = expiring_ = 0;
}

bool Keyspace::evict(Mutator& m, std::minstd_rand& random) {
  constexpr std::size_t sample = 16;
  constexpr std::size_t from_each = 4;
  struct {
    std::size_t shard = 0;
    std::size_t position = 0;
    std::int64_t used = std::numeric_limits<std::int64_t>::max();
  } oldest;

  std::size_t seen = 0;
  for (std::size_t i = random(), end = i + shard_count; i < end && seen < sample; ++i) {
    const std::size_t index = i % shard_count;
    const Hold hold(m, *this, lock_of(index));
    const Shard& map = *shards_[index];
    std::size_t at = map.empty() ? 0 : random() % map.positions();
    for (std::size_t left = std::min(from_each, map.size()); left != 0; --left, ++seen) {
      const Shard::Entry* entry = map.next(at);
      if (entry == nullptr) entry = map.next(at = 0);
      if (entry->value.used < oldest.used) oldest = {index, at - 1, entry->value.used};
    }
  }
  if (seen == 0) return false;

  // If another thread has used or removed it since, the caller tries again.
  const Hold hold(m, *this, lock_of(oldest.shard));
  Shard::Entry* const entry = shards_[oldest.shard]->next(oldest.position);
  if (entry != nullptr && entry->value.used == oldest.used) {
    remove(oldest.shard, *entry);
    ++evicted_;
  }
  return true;
}

void Keyspace::tidy(Mutator& m) {
  const Time now = Instant::now().time;
  std::size_t allowed = 64;  // Sweeps that find little to do.
  for (std::size_t i = 0; i < shard_count && allowed != 0; ++i) {
    const std::size_t index = next_sweep_++ % shard_count;
    if (now > due_[index] && !sweep(m, index, now)) --allowed;
  }
}

/// Returns whether a good part of the keys had expired.
bool Keyspace::sweep(Mutator& m, std::size_t index, Time now) {
  const Hold hold(m, *this, lock_of(index));
  const Ref<Shard> map = shards_[index];
  const std::size_t before = map->size();
  Time due = not_due;
  for (std::size_t at = 0; Shard::Entry* const entry = map->next(at); m.poll()) {
    if (has_expired(entry->value, now)) {
      remove(index, *entry);
      ++expired_;
      --at;  // Another entry may have taken its place.
    } else if (entry->value.expires != never) {
      due = std::min(due, entry->value.expires);
    }
  }
  trim(m, map);
  due_[index] = due;
  return before - map->size() > before / 8;
}

}  // namespace tessera::cache
