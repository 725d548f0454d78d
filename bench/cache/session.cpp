#include "bench/cache/session.hpp"

namespace tessera::cache {

void WatchList::add(Database& database, const HashedText& key, Instant now) {
  constexpr std::size_t cost_of_watch = 160;  // A node in each of two maps.
  database.find(key, now);  // A key that has expired goes now, and not as a change.
  Database::Watched& watched = database.watch(key);
  bool is_new = false;
  try {
    is_new = watches_.try_emplace(&watched, Watch{&database, watched.second.changes}).second;
  } catch (const std::bad_alloc&) {
    database.unwatch(watched);
    throw;
  }
  if (!is_new) return database.unwatch(watched);
  locks_ |= lock_of(shard_of(key));
  const std::size_t bytes = bytes_ + cost_of_watch + key.text().size();
  if (!worker_.state.buffers.grow(bytes_, bytes)) throw Overflow();
  bytes_ = bytes;
}

bool WatchList::confirm(Instant now) {
  if (watches_.empty()) return true;
  const bool holds = std::ranges::all_of(watches_, [&](const auto& each) {
    const auto& [watched, watch] = each;
    worker_.m.poll();
    watch.database->find(watched->first, now);
    return watched->second.changes == watch.changes;
  });
  release();
  return holds;
}

void WatchList::clear() {
  if (watches_.empty()) return;
  const Keyspace::Hold hold(worker_.m, worker_.state.keyspace, locks_);
  release();
}

void WatchList::release() {
  for (const auto& [watched, watch] : watches_) {
    watch.database->unwatch(*watched);
    worker_.m.poll();
  }
  watches_ = decltype(watches_)();
  worker_.state.buffers.shrink(std::exchange(bytes_, 0), 0);
  locks_ = 0;
}

}  // namespace tessera::cache
