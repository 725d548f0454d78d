#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

void del(Call& call) {
  call.reply.integer(std::ranges::count_if(call.keys, [&](const HashedText& key) {
    call.m.poll();
    return call.keyspace.erase(key, call.now);
  }));
}

void exists(Call& call) {
  call.reply.integer(std::ranges::count_if(call.keys, [&](const HashedText& key) {
    call.m.poll();
    return call.keyspace.find(key, call.now) != nullptr;
  }));
}

void type(Call& call) {
  const Item* const item = call.keyspace.find(call.keys[0], call.now);
  call.reply.status(item != nullptr ? type_name(item->object) : "none");
}

void rename_key(Call& call) {
  const Item* const item = call.use(call.keys[0]);
  if (item == nullptr) refuse("no such key");
  if (call.words[1] != call.words[2]) {
    const Time expires = item->expires;
    Item& renamed = call.keyspace.put(call.m, call.keys[1], item->object, call.now);
    call.keyspace.set_expiry(call.keys[1], renamed, expires);
    call.keyspace.erase(call.keys[0], call.now);
  }
  call.reply.ok();
}

enum class From : bool { now, epoch };

template <std::int64_t unit, From from>
void expire(Call& call) {
  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;
  for (const std::string_view word : call.words.subspan(3)) {
    bool* const flag = is_word(word, "nx")   ? &nx
                       : is_word(word, "xx") ? &xx
                       : is_word(word, "gt") ? &gt
                       : is_word(word, "lt") ? &lt
                                             : nullptr;
    if (flag == nullptr) refuse("Unsupported option " + excerpt(word));
    *flag = true;
  }
  if (nx && (xx || gt || lt))
    refuse("NX and XX, GT or LT options at the same time are not compatible");
  if (gt && lt) refuse("GT and LT options at the same time are not compatible");
  const Time when =
      call.time_of(integer_of(call.words[2]), unit, from == From::now ? call.now.time : 0);

  Item* const item = call.use(call.keys[0]);
  if (item == nullptr || (item->expires == never ? xx || gt
                                                 : nx || (gt && when <= item->expires) ||
                                                       (lt && when >= item->expires))) {
    return call.reply.integer(0);
  }
  if (when <= call.now.time) {
    call.keyspace.erase(call.keys[0], call.now);
  } else {
    call.keyspace.set_expiry(call.keys[0], *item, when);
  }
  call.reply.integer(1);
}

template <std::uint64_t unit, From from>
void ttl(Call& call) {
  const Item* const item = call.keyspace.find(call.keys[0], call.now);
  if (item == nullptr) return call.reply.integer(-2);
  if (item->expires == never) return call.reply.integer(-1);
  const Time left = item->expires - (from == From::now ? call.now.time : 0);
  call.reply.integer((static_cast<std::uint64_t>(left) + unit / 2) / unit);
}

void persist(Call& call) {
  Item* const item = call.use(call.keys[0]);
  const bool expires = item != nullptr && item->expires != never;
  if (expires) call.keyspace.set_expiry(call.keys[0], *item, never);
  call.reply.integer(expires);
}

struct Filter {
  std::string_view pattern = "*";
  std::optional<std::string_view> type;
};

/// Writes a shard's keys that pass, and returns how many did.
std::size_t list_keys(Call& call, std::size_t index, const Filter& filter) {
  std::size_t count = 0;
  for (std::size_t at = 0; const auto* entry = call.keyspace.shard(index)->next(at);
       call.m.poll()) {
    const std::string_view key = entry->key()->view();
    if (has_expired(entry->value, call.now.time) ||
        (key.empty() ? !filter.pattern.empty() && filter.pattern != "*"
                     : !matches_glob(filter.pattern, key)) ||
        (filter.type && !is_word(*filter.type, type_name(entry->value.object)))) {
      continue;
    }
    call.reply.bulk(key);
    ++count;
  }
  return count;
}

void list_all_keys(Call& call) {
  call.reply.array_of([&] {
    std::size_t count = 0;
    for (std::size_t i = 0; i < Keyspace::shard_count; ++i) {
      count += list_keys(call, i, {call.words[1], {}});
    }
    return count;
  });
}

/// A cursor is a shard. A key never changes shard, so a whole scan meets a lasting key exactly
/// once.
void scan(Call& call) {
  const std::string_view word = call.words[1];
  std::size_t cursor = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), cursor);
  if (error != std::errc{} || stop != word.data() + word.size()) refuse("invalid cursor");
  Filter filter;
  std::int64_t wanted = 10;
  for (std::size_t i = 2; i < call.words.size(); i += 2) {
    if (i + 1 == call.words.size()) refuse_syntax();
    if (is_word(call.words[i], "match")) {
      filter.pattern = call.words[i + 1];
    } else if (is_word(call.words[i], "type")) {
      filter.type = call.words[i + 1];
    } else if (!is_word(call.words[i], "count") || (wanted = integer_of(call.words[i + 1])) < 1) {
      refuse_syntax();
    }
  }

  std::size_t end = cursor;
  for (; end < Keyspace::shard_count && wanted > 0; ++end) {
    wanted -= static_cast<std::int64_t>(call.keyspace.shard(end)->size());
  }
  call.reply.array(2);
  call.reply.bulk(std::to_string(end < Keyspace::shard_count ? end : 0));
  call.reply.array_of([&] {
    std::size_t count = 0;
    for (; cursor < end; ++cursor) count += list_keys(call, cursor, filter);
    return count;
  });
}

void dbsize(Call& call) { call.reply.integer(call.keyspace.keys()); }

void flush(Call& call) {
  if (call.words.size() > 2 || (call.words.size() == 2 && !is_word(call.words[1], "sync") &&
                                !is_word(call.words[1], "async"))) {
    refuse_syntax();
  }
  call.keyspace.clear();
  call.reply.ok();
}

}  // namespace

std::span<const Command> key_commands() {
  using enum Command::Keys;
  static constexpr auto commands = std::to_array<Command>({
      {"dbsize", 1, whole_keyspace, dbsize},
      {"del", -2, rest, del},
      {"exists", -2, rest, exists},
      {"expire", -3, first, expire<1000, From::now>},
      {"expireat", -3, first, expire<1000, From::epoch>},
      {"expiretime", 2, first, ttl<1000, From::epoch>},
      {"flushall", -1, whole_keyspace, flush},
      {"flushdb", -1, whole_keyspace, flush},
      {"keys", 2, whole_keyspace, list_all_keys},
      {"persist", 2, first, persist},
      {"pexpire", -3, first, expire<1, From::now>},
      {"pexpireat", -3, first, expire<1, From::epoch>},
      {"pexpiretime", 2, first, ttl<1, From::epoch>},
      {"pttl", 2, first, ttl<1, From::now>},
      {"rename", 3, rest, rename_key},
      {"scan", -2, whole_keyspace, scan},
      {"ttl", 2, first, ttl<1000, From::now>},
      {"type", 2, first, type},
      {"unlink", -2, rest, del},
  });
  return commands;
}

}  // namespace tessera::cache
