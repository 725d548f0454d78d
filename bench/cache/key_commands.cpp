#include "bench/cache/commands.hpp"
#include "bench/cache/members.hpp"

namespace tessera::cache {
namespace {

void del(Call& call) {
  call.reply.integer(std::ranges::count_if(call.keys, [&](const HashedText& key) {
    call.m.poll();
    return call.db.erase(key, call.now);
  }));
}

void exists(Call& call) {
  call.reply.integer(std::ranges::count_if(call.keys, [&](const HashedText& key) {
    call.m.poll();
    return call.db.find(key, call.now) != nullptr;
  }));
}

void type(Call& call) {
  const Item* const item = call.db.find(call.keys[0], call.now);
  call.reply.status(item != nullptr ? type_name(item->object) : "none");
}

void touch_keys(Call& call) {
  call.reply.integer(std::ranges::count_if(call.keys, [&](const HashedText& key) {
    call.m.poll();
    return call.use(key) != nullptr;
  }));
}

template <bool if_absent>
void rename_key(Call& call) {
  if (call.use(call.keys[0]) == nullptr) refuse("no such key");
  const bool renames =
      if_absent ? call.use(call.keys[1]) == nullptr : call.words[1] != call.words[2];
  if (renames) call.db.move(call.m, call.keys[0], call.db, call.keys[1], call.now);
  if_absent ? call.reply.integer(renames) : call.reply.ok();
}

[[noreturn]] void refuse_same() { refuse("source and destination objects are the same"); }

void move_key(Call& call) {
  Database& to = call.database(int_of(call.words[2]));
  if (&to == &call.db) refuse_same();
  const bool moves =
      call.use(call.keys[0]) != nullptr && to.find(call.keys[0], call.now) == nullptr;
  if (moves) call.db.move(call.m, call.keys[0], to, call.keys[0], call.now);
  call.reply.integer(moves);
}

void copy_key(Call& call) {
  Database* to = &call.db;
  bool replaces = false;
  for (OptionReader options(call.words, 3); options.has_more();) {
    if (options.take("replace")) {
      replaces = true;
    } else if (options.take("db", 1)) {
      to = &call.database(int_of(options.next()));
    } else {
      refuse_syntax();
    }
  }
  if (to == &call.db && call.words[1] == call.words[2]) refuse_same();
  if (!replaces && to->find(call.keys[1], call.now) != nullptr) return call.reply.integer(0);
  const Item* const item = call.use(call.keys[0]);
  if (item == nullptr) return call.reply.integer(0);
  call.admit(cost_of(item->object));
  to->replace(call.m, call.keys[1], copy_of(call.m, item->object), call.now, item->expires);
  call.reply.integer(1);
}

/// Writes a shard's keys that pass, and returns how many did.
std::size_t list_keys(Call& call, Ref<Shard> shard, Glob& pattern, Text type) {
  if (!shard) return 0;
  std::size_t count = 0;
  for (std::size_t at = 0; const auto* entry = shard->map.next(at); call.m.poll()) {
    if (has_expired(entry->value, call.now.time) || !pattern.matches(entry->key()->view()) ||
        (type && !is_word(*type, type_name(entry->value.object)))) {
      continue;
    }
    call.reply_text(entry->key());
    ++count;
  }
  return count;
}

void list_all_keys(Call& call) {
  Glob pattern(call.words[1]);
  call.reply.array_of([&] {
    std::size_t count = 0;
    for (std::size_t i = 0; i < shard_count; ++i) {
      count += list_keys(call, call.db.shard(i), pattern, {});
    }
    return count;
  });
}

/// A cursor is a shard. A key never changes shard, so a whole scan meets a lasting key exactly
/// once.
void scan(Call& call) {
  const std::uint64_t start = cursor_of(call.words[1]);
  ScanOptions options(call.words, 2);
  reply_scan(call.reply, start, [&](std::uint64_t& cursor) {
    std::size_t count = 0;
    for (std::size_t met = 0; cursor < shard_count; ++cursor) {
      const Ref<Shard> shard = call.db.shard(cursor);
      if (!shard) continue;
      if (met >= options.count) return count;
      met += shard->map.size();
      count += list_keys(call, shard, options.pattern, options.type);
    }
    cursor = 0;
    return count;
  });
}

/// As in Redis, some keys are likelier than others.
void random_key(Call& call) {
  std::minstd_rand& random = call.worker.random;
  for (; call.db.keys() != 0; call.m.poll()) {
    const Ref<Shard> shard = call.db.shard(random() % shard_count);
    if (!shard || shard->map.empty()) continue;
    std::size_t at = random() % shard->map.positions();
    const Shard::Map::Entry* entry = shard->map.next(at);
    if (entry == nullptr) entry = shard->map.next(at = 0);
    const Ref<String> key = entry->key();
    if (call.db.find(key->view(), call.now) != nullptr) return call.reply_text(key);
  }
  call.reply.null();
}

void dbsize(Call& call) { call.reply.integer(call.db.keys()); }

template <bool all>
void flush(Call& call) {
  if (call.words.size() > 2 || (call.words.size() == 2 && !is_word(call.words[1], "sync") &&
                                !is_word(call.words[1], "async"))) {
    refuse_syntax();
  }
  call.db.clear();
  for (std::size_t i = 0; all && i < Keyspace::database_count; ++i)
    call.keyspace.database(i).clear();
  call.reply.ok();
}

void swapdb(Call& call) {
  const int one = int_of(call.words[1], "invalid first DB index");
  const int other = int_of(call.words[2], "invalid second DB index");
  call.database(one).swap_keys(call.database(other), call.now);
  call.reply.ok();
}

/// Asking about a key is not a use of it.
template <void (*describe)(Call&, const Item&)>
void inspect(Call& call) {
  const Item* const item = call.db.find(call.keys[0], call.now);
  item != nullptr ? describe(call, *item) : call.reply.null();
}

/// Each type has one, which goes by the name of Redis's most general.
void encoding(Call& call, const Item& item) {
  const std::string_view type = type_name(item.object);
  call.reply.bulk(type == "string" ? "raw"
                  : type == "list" ? "quicklist"
                  : type == "zset" ? "skiplist"
                                   : "hashtable");
}

void frequency(Call& /*call*/, const Item& /*item*/) {
  refuse("An LFU maxmemory policy is not selected, access frequency not tracked.");
}

void idle_time(Call& call, const Item& item) {
  const std::chrono::nanoseconds idle(std::max(call.now.nanoseconds - item.used, 0L));
  call.reply.integer(idle / std::chrono::seconds(1));
}

void reference_count(Call& call, const Item& /*item*/) { call.reply.integer(1); }

void memory_usage(Call& call) {
  for (OptionReader options(call.words, 3); options.has_more();) {
    if (!options.take("samples", 1) || integer_of(options.next()) < 0) refuse_syntax();
  }
  const Item* const item = call.db.find(call.keys[0], call.now);
  if (item == nullptr) return call.reply.null();
  call.reply.integer(cost_of_key(call.words[2]) + cost_of(item->object));
}

}  // namespace

CommandGroup key_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"copy", -3, first_two, copy_key, grows},
      {"dbsize", 1, whole_keyspace, dbsize},
      {"del", -2, rest, del, writes},
      {"exists", -2, rest, exists},
      {"flushall", -1, whole_keyspace, flush<true>, writes},
      {"flushdb", -1, whole_keyspace, flush<false>, writes},
      {"keys", 2, whole_keyspace, list_all_keys},
      {"memory", -2, none, nullptr},
      {"memory|help", 2, none, list_subcommands},
      {"memory|usage", -3, second, memory_usage},
      {"move", 3, first, move_key, writes},
      {"object", -2, none, nullptr},
      {"object|encoding", 3, second, inspect<encoding>},
      {"object|freq", 3, second, inspect<frequency>},
      {"object|help", 2, none, list_subcommands},
      {"object|idletime", 3, second, inspect<idle_time>},
      {"object|refcount", 3, second, inspect<reference_count>},
      {"randomkey", 1, whole_keyspace, random_key},
      {"rename", 3, first_two, rename_key<false>, writes},
      {"renamenx", 3, first_two, rename_key<true>, writes},
      {"scan", -2, whole_keyspace, scan},
      {"swapdb", 3, whole_keyspace, swapdb, writes},
      {"touch", -2, rest, touch_keys},
      {"type", 2, first, type},
      {"unlink", -2, rest, del, writes},
  });
  return {"generic", commands};
}

}  // namespace tessera::cache
