#include "bench/cache/database.hpp"

#include <chrono>

namespace tessera::cache {
namespace {

bool is_sparse(const Shard::Map& map) { return map.size() < map.positions() / 4; }

}  // namespace

Instant Instant::now() noexcept {
  const std::chrono::nanoseconds since = std::chrono::system_clock::now().time_since_epoch();
  return {since.count() / 1'000'000, since.count()};
}

Database::Database(Mutator& m, Totals& totals)
    : totals_(totals), shards_(m, m.make_array<Field<Shard>>(shard_count)) {
  for (std::atomic<Time>& due : due_) due = not_due;
}

Shard::Map::Entry* Database::entry_of(const HashedText& key) const {
  const Ref<Shard> home = shard(shard_of(key));
  return home ? home->map.find(key) : nullptr;
}

inline void Database::touch(std::size_t index, std::string_view key) {
  if (Watches& watches = watches_[index % lock_count]; !watches.empty()) [[unlikely]] {
    if (const auto found = watches.find(key); found != watches.end()) ++found->second.changes;
  }
}

void Database::sweep_by(std::size_t index, Time due) {
  if (due < due_[index]) due_[index] = due;
}

Item* Database::find(const HashedText& key, Instant now) {
  Shard::Map::Entry* const entry = entry_of(key);
  if (entry == nullptr) return nullptr;
  if (!has_expired(entry->value, now.time)) return &entry->value;
  remove(shard_of(key), *entry);
  ++totals_.expired;
  return nullptr;
}

Item& Database::put(Mutator& m, const HashedText& key, Ref<Any> object, Instant now) {
  const std::size_t index = shard_of(key);
  Ref<Shard> home = shard(index);
  if (!home) {
    home = m.make<Shard>();
    shards_[index] = home;
  }
  Item& item = home->map.emplace(m, key).value;
  std::size_t growth = cost_of(object);
  if (item.object) {
    growth -= cost_of(item.object);
    dismantle(item.object);
  } else {
    growth += cost_of_key(key.text());
    ++home->turnover;
    ++keys_;
  }
  item.object = object;
  item.used = now.nanoseconds;
  note_change(key, growth);
  return item;
}

void Database::note_change(const HashedText& key, std::size_t growth) {
  touch(shard_of(key), key.text());
  if (growth == 0) return;
  shard(shard_of(key))->cost += growth;
  totals_.used_bytes += growth;
}

void Database::set_expiry(const HashedText& key, Item& item, Time expires) {
  const std::size_t index = shard_of(key);
  if (item.expires == never && expires != never) {
    ++expiring_;
    ++shard(index)->expiring;
  } else if (item.expires != never && expires == never) {
    --expiring_;
    --shard(index)->expiring;
  }
  item.expires = expires;
  if (expires != never) sweep_by(index, expires);
  touch(index, key.text());
}

bool Database::erase(const HashedText& key, Instant now) {
  Shard::Map::Entry* const entry = entry_of(key);
  if (entry == nullptr) return false;
  const bool was_live = !has_expired(entry->value, now.time);
  if (!was_live) ++totals_.expired;
  remove(shard_of(key), *entry);
  return was_live;
}

void Database::move(Mutator& m, const HashedText& key, Database& to, const HashedText& new_key,
                    Instant now) {
  const Item& item = entry_of(key)->value;
  to.replace(m, new_key, item.object, now, item.expires);
  unlink(shard_of(key), *entry_of(key));
}

std::size_t Database::remove(std::size_t index, Shard::Map::Entry& entry) {
  const Ref<Any> object = entry.value.object;
  const std::size_t cost = unlink(index, entry);
  dismantle(object);
  return cost;
}

std::size_t Database::unlink(std::size_t index, Shard::Map::Entry& entry) {
  const Ref<Shard> home = shard(index);
  const std::size_t cost = cost_of_key(entry.key()->view()) + cost_of(entry.value.object);
  touch(index, entry.key()->view());
  home->cost -= cost;
  totals_.used_bytes -= cost;
  ++home->turnover;
  --keys_;
  if (entry.value.expires != never) {
    --expiring_;
    --home->expiring;
  }
  home->map.erase(entry);
  if (home->map.empty()) {
    shards_[index] = nullptr;
  } else if (is_sparse(home->map)) {
    sweep_by(index, 0);
  }
  return cost;
}

bool Database::sweep_slice(Mutator& m, Sweep& sweep, Time now) {
  constexpr std::size_t keys_in_slice = 256;
  constexpr Time second_look = 1000;
  const Ref<Shard> home = shard(sweep.shard);
  if (sweep.position == 0) {
    due_[sweep.shard] = not_due;
  } else if (!home || home->turnover != sweep.turnover) {
    sweep_by(sweep.shard, now + second_look);  // Keys may have moved to behind the position.
  }
  std::size_t at = std::exchange(sweep.position, 0);
  if (!home) return false;

  std::size_t met = 0;
  std::size_t removed = 0;
  const auto found_much = [&] { return removed > met / 8; };
  while (Shard::Map::Entry* const entry = home->expiring != 0 ? home->map.next(at) : nullptr) {
    if (has_expired(entry->value, now)) {
      remove(sweep.shard, *entry);
      ++totals_.expired;
      ++removed;
      --at;  // Another entry may have taken its place.
    } else if (entry->value.expires != never) {
      sweep_by(sweep.shard, entry->value.expires);
    }
    if (++met >= keys_in_slice && at != 0) {
      sweep.position = at;
      sweep.turnover = home->turnover;
      return found_much();
    }
  }
  if (home->map.empty() || !is_sparse(home->map)) return found_much();
  try {
    home->map.shrink_to_fit(m);
  } catch (const OutOfMemory&) {
    return false;
  }
  return true;
}

Database::Watched& Database::watch(const HashedText& key) {
  Watched& watched =
      *watches_[shard_of(key) % lock_count].try_emplace(std::string(key.text())).first;
  ++watched.second.count;
  return watched;
}

void Database::unwatch(Watched& watched) {
  if (--watched.second.count != 0) return;
  Watches& watches = watches_[shard_of(watched.first) % lock_count];
  watches.erase(watches.find(watched.first));
  if (watches.empty()) watches = Watches();  // Gives up the buckets.
}

void Database::clear() {
  if (keys_ == 0) return;
  for (Watches& watches : watches_) {
    for (auto& [key, watchers] : watches) {
      if (entry_of(key) != nullptr) ++watchers.changes;
    }
  }
  std::size_t cost = 0;
  for (Field<Shard>& each : *shards_) {
    if (each) cost += each->cost;
    each = nullptr;
  }
  totals_.used_bytes -= cost;
  keys_ = expiring_ = 0;
}

void Database::swap_keys(Database& other, Instant now) {
  if (&other == this) return;
  for (Database* const side : {this, &other}) {
    for (Watches& watches : side->watches_) {
      for (auto& [key, watchers] : watches) {
        // Both are looked at, so that an expired key does not arrive and then seem to change.
        const bool is_here = find(key, now) != nullptr;
        if (other.find(key, now) != nullptr || is_here) ++watchers.changes;
      }
    }
    for (std::atomic<Time>& due : side->due_) due = 0;
  }
  const Ref<Array<Field<Shard>>> mine = shards_;
  shards_ = other.shards_.get();
  other.shards_ = mine;
  keys_ = other.keys_.exchange(keys_);
  expiring_ = other.expiring_.exchange(expiring_);
}

}  // namespace tessera::cache
