#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

using Text = std::optional<std::string_view>;

/// Copying a String this long costs less than a request does.
constexpr std::size_t longest_copied_text = 1024;

/// As `Call::find` and `Call::read` are for one type.
Text find_text(Call& call, const HashedText& key) {
  const Item* const item = call.use(key);
  if (item == nullptr) return std::nullopt;
  const Text text = text_of(item->object);
  if (!text) refuse_type();
  return text;
}

Text read_text(Call& call, const HashedText& key) {
  const Text text = find_text(call, key);
  ++(text ? call.worker.counters.hits : call.worker.counters.misses);
  return text;
}

void reply_with(Call& call, Text text) { text ? call.reply.bulk(*text) : call.reply.null(); }

/// Replaces whatever the key holds. With no `expires`, a key that is there keeps its own.
void store(Call& call, const HashedText& key, std::string_view text, std::optional<Time> expires) {
  Item& item = call.keyspace.put(call.m, key, String::make(call.m, text), call.now);
  if (expires) call.keyspace.set_expiry(key, item, *expires);
}

Time expiry_of(const Call& call, std::string_view word, std::int64_t unit, Time base) {
  const std::int64_t amount = integer_of(word);
  if (amount <= 0) call.refuse_time();
  return call.time_of(amount, unit, base);
}

struct SetOptions {
  bool if_absent = false;
  bool if_present = false;
  bool gets = false;
  std::optional<Time> expires = never;
};

SetOptions set_options(const Call& call) {
  static constexpr auto timings =
      std::to_array<std::string_view>({"ex", "px", "exat", "pxat", "keepttl"});
  SetOptions options;
  std::string_view timing;
  std::string_view amount;
  for (std::size_t i = 3; i < call.words.size(); ++i) {
    const auto is = [&](std::string_view lower) { return is_word(call.words[i], lower); };
    if (is("nx") && !options.if_present) {
      options.if_absent = true;
    } else if (is("xx") && !options.if_absent) {
      options.if_present = true;
    } else if (is("get")) {
      options.gets = true;
    } else {
      const auto found = std::ranges::find_if(timings, is);
      if (found == timings.end() || (!timing.empty() && timing != *found)) refuse_syntax();
      timing = *found;
      if (timing == "keepttl") continue;
      if (++i == call.words.size()) refuse_syntax();
      amount = call.words[i];
    }
  }
  if (timing == "keepttl") {
    options.expires.reset();
  } else if (!timing.empty()) {
    options.expires = expiry_of(call, amount, timing[0] == 'e' ? 1000 : 1,
                                timing.ends_with("at") ? 0 : call.now.time);
  }
  return options;
}

void set(Call& call) {
  const SetOptions options = set_options(call);
  const HashedText& key = call.keys[0];
  if (options.gets) reply_with(call, read_text(call, key));
  const bool looks = options.if_absent || options.if_present || !options.expires;
  const bool refused = looks && (call.use(key) != nullptr ? options.if_absent : options.if_present);
  if (!refused) store(call, key, call.words[2], options.expires);
  if (!options.gets) refused ? call.reply.null() : call.reply.ok();
}

template <std::int64_t unit>
void setex(Call& call) {
  store(call, call.keys[0], call.words[3], expiry_of(call, call.words[2], unit, call.now.time));
  call.reply.ok();
}

void get(Call& call) { reply_with(call, read_text(call, call.keys[0])); }

void getset(Call& call) {
  get(call);
  store(call, call.keys[0], call.words[2], never);
}

void getdel(Call& call) {
  get(call);
  call.keyspace.erase(call.keys[0], call.now);
}

void mget(Call& call) {
  call.reply.array(call.keys.size());
  for (const HashedText& key : call.keys) {
    const Item* const item = call.use(key);
    ++(item != nullptr ? call.worker.counters.hits : call.worker.counters.misses);
    reply_with(call, item != nullptr ? text_of(item->object) : std::nullopt);
    call.m.poll();
  }
}

template <bool if_absent>
void mset(Call& call) {
  if (call.words.size() % 2 == 0) refuse_arity(call.name);
  const auto is_there = [&](const HashedText& key) { return call.use(key) != nullptr; };
  if (if_absent && std::ranges::any_of(call.keys, is_there)) return call.reply.integer(0);
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    store(call, call.keys[i], call.words[2 * i + 2], never);
  }
  if_absent ? call.reply.integer(1) : call.reply.ok();
}

/// For a key that is not there or holds text. If memory runs out, it holds what it did.
void append_in_place(Call& call, std::size_t size) {
  const HashedText& key = call.keys[0];
  const Item* const item = call.use(key);
  const Ref<Any> old = item != nullptr ? item->object.get() : nullptr;
  Ref<GrowingText> text = old.as<GrowingText>();
  if (text) {
    const std::size_t cost = cost_of_text(text->capacity());
    text->resize(call.m, size);
    call.keyspace.charge(cost_of_text(text->capacity()) - cost);
  } else {
    text = call.m.make<GrowingText>();
    text->resize(call.m, size);
    std::ranges::copy(text_of(old).value_or(""), text->begin());
    call.keyspace.put(call.m, key, text, call.now);
  }
  std::ranges::copy(call.words[2], text->end() - call.words[2].size());
}

void append(Call& call) {
  const std::string_view before = find_text(call, call.keys[0]).value_or("");
  const std::size_t size = before.size() + call.words[2].size();
  if (size > call.worker.state.config.client_buffer) {
    refuse("string exceeds maximum allowed size (proto-max-bulk-len)");
  }
  if (size > longest_copied_text) {
    append_in_place(call, size);
  } else {
    call.keyspace.put(call.m, call.keys[0], String::make(call.m, before, call.words[2]), call.now);
  }
  call.reply.integer(size);
}

void string_length(Call& call) {
  call.reply.integer(read_text(call, call.keys[0]).value_or("").size());
}

void getrange(Call& call) {
  const std::int64_t from = integer_of(call.words[2]);
  const std::int64_t to = integer_of(call.words[3]);
  const std::string_view text = read_text(call, call.keys[0]).value_or("");
  const auto place = [&](std::int64_t index) {
    return static_cast<std::size_t>(index >= 0 ? index : std::max(index + std::ssize(text), 0L));
  };
  const std::size_t end = std::min(place(to) + 1, text.size());
  const bool is_empty = (from < 0 && to < from) || place(from) >= end;
  call.reply.bulk(is_empty ? "" : text.substr(place(from), end - place(from)));
}

template <int sign>
void count_by(Call& call) {
  const std::int64_t step = call.words.size() > 2 ? integer_of(call.words[2]) : 1;
  if (sign < 0 && step == std::numeric_limits<std::int64_t>::min())
    refuse("decrement would overflow");
  const Text text = find_text(call, call.keys[0]);
  const std::int64_t value = checked_sum(text ? integer_of(*text) : 0, sign * step);
  store(call, call.keys[0], std::to_string(value), std::nullopt);
  call.reply.integer(value);
}

}  // namespace

std::span<const Command> string_commands() {
  using enum Command::Keys;
  using enum Command::Memory;
  static constexpr auto commands = std::to_array<Command>({
      {"append", 3, first, append, takes},
      {"decr", 2, first, count_by<-1>, takes},
      {"decrby", 3, first, count_by<-1>, takes},
      {"get", 2, first, get},
      {"getdel", 2, first, getdel},
      {"getrange", 4, first, getrange},
      {"getset", 3, first, getset, takes},
      {"incr", 2, first, count_by<1>, takes},
      {"incrby", 3, first, count_by<1>, takes},
      {"mget", -2, rest, mget},
      {"mset", -3, alternate, mset<false>, takes},
      {"msetnx", -3, alternate, mset<true>, takes},
      {"psetex", 4, first, setex<1>, takes},
      {"set", -3, first, set, takes},
      {"setex", 4, first, setex<1000>, takes},
      {"setnx", 3, first, mset<true>, takes},
      {"strlen", 2, first, string_length},
  });
  return commands;
}

}  // namespace tessera::cache
