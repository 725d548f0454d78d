// What a client has chosen, queued and watched.
#pragma once

#include "bench/cache/reply.hpp"
#include "bench/cache/state.hpp"

namespace tessera::cache {

/// The keys that one client watches. They count as one of its buffers.
class WatchList {
 public:
  explicit WatchList(Worker& worker) : worker_(worker) {}
  WatchList(const WatchList&) = delete;
  WatchList& operator=(const WatchList&) = delete;
  ~WatchList() { clear(); }

  [[nodiscard]] Locks locks() const { return locks_; }

  /// With the key's lock. Throws Overflow.
  void add(Database& database, const HashedText& key, Instant now);
  /// With `locks()`. Ends the watches, and returns whether no key has changed or expired.
  bool confirm(Instant now);
  /// With no lock, unless there are no watches.
  void clear();

 private:
  struct Watch {
    Database* database;
    std::uint64_t changes;  ///< The key's, when the watch began.
  };

  void release();

  Worker& worker_;
  std::unordered_map<Database::Watched*, Watch> watches_;
  Locks locks_ = 0;
  std::size_t bytes_ = 0;
};

struct Transaction {
  explicit Transaction(BufferLimits& limits) : requests(limits) {}

  Buffer requests;  ///< As they were sent.
  std::size_t count = 0;
  Locks locks = 0;
  std::size_t added_bytes = 0;  ///< Of the requests that can take memory.
  bool is_doomed = false;       ///< A request could not be queued.
};

struct Session {
  Session(Worker& server, int descriptor)
      : worker(server), socket(descriptor), id(++worker.state.last_client_id), watches(worker) {}

  void discard_transaction() {
    transaction.reset();
    watches.clear();
  }

  Worker& worker;
  Database* database = &worker.state.keyspace.database(0);
  Protocol protocol = Protocol::resp2;
  bool has_quit = false;
  std::unique_ptr<Transaction> transaction;  ///< Null outside MULTI.
  const int socket;
  const std::uint64_t id;
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  WatchList watches;
  std::string name;
  std::string library_name;
  std::string library_version;
};

}  // namespace tessera::cache
