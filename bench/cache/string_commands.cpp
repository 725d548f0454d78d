#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

using namespace std::string_view_literals;

/// Copying a String this long costs less than a request does.
constexpr std::size_t longest_copied_text = 1024;

/// In place of an expiry: a key that is there keeps its own.
constexpr Time same_expiry = never - 1;

/// Replaces whatever the key holds.
void store(Call& call, const HashedText& key, std::string_view text, Time expires) {
  const Ref<String> object = String::make(call.m, text);
  expires == same_expiry ? call.db.put(call.m, key, object, call.now)
                         : call.db.replace(call.m, key, object, call.now, expires);
}

Time expiry_of(const Call& call, std::string_view word, std::int64_t unit, Time base) {
  const std::int64_t amount = integer_of(word);
  if (amount <= 0) call.refuse_time();
  return call.time_of(amount, unit, base);
}

/// The option of SET or GETEX that says when the key expires.
class Timing {
 public:
  /// Takes the next option, or refuses it. `plain` is the one with no amount.
  void take(OptionReader& options, std::string_view plain) {
    for (const std::string_view name : {"ex"sv, "px"sv, "exat"sv, "pxat"sv, plain}) {
      if ((!name_.empty() && name_ != name) || !options.take(name, name == plain ? 0 : 1)) continue;
      name_ = name;
      if (name != plain) amount_ = options.next();
      return;
    }
    refuse_syntax();
  }

  [[nodiscard]] bool is_plain() const { return !name_.empty() && !amount_; }
  [[nodiscard]] Time expiry(const Call& call) const {
    if (!amount_) return never;
    return expiry_of(call, *amount_, name_[0] == 'e' ? 1000 : 1,
                     name_.ends_with("at") ? 0 : call.now.time);
  }

 private:
  std::string_view name_;
  Text amount_;
};

// GET and SET are flattened, since the compiler stops inlining long before the end of this batch.
[[gnu::flatten]] void set(Call& call) {
  bool if_absent = false;
  bool if_present = false;
  bool gets = false;
  Timing timing;
  for (OptionReader options(call.words, 3); options.has_more();) {
    if (!if_present && options.take("nx")) {
      if_absent = true;
    } else if (!if_absent && options.take("xx")) {
      if_present = true;
    } else if (options.take("get")) {
      gets = true;
    } else {
      timing.take(options, "keepttl");
    }
  }
  const Time expires = timing.is_plain() ? same_expiry : timing.expiry(call);
  const HashedText& key = call.keys[0];
  if (gets) call.reply_with(call.read_text(key));
  const bool looks = if_absent || if_present || expires == same_expiry;
  const bool refused = looks && (call.use(key) != nullptr ? if_absent : if_present);
  if (!refused) store(call, key, call.words[2], expires);
  if (!gets) refused ? call.reply.null() : call.reply.ok();
}

void getex(Call& call) {
  Timing timing;
  for (OptionReader options(call.words, 2); options.has_more();) timing.take(options, "persist");
  const HashedText& key = call.keys[0];
  const Text text = call.read_text(key);
  call.reply_with(text);
  if (!text) return;
  Item& item = *call.use(key);
  const Time expires = timing.expiry(call);
  if (expires != never && expires <= call.now.time) {
    call.db.erase(key, call.now);
  } else if (expires != never || (timing.is_plain() && item.expires != never)) {
    call.db.set_expiry(key, item, expires);
  }
}

template <std::int64_t unit>
void setex(Call& call) {
  store(call, call.keys[0], call.words[3], expiry_of(call, call.words[2], unit, call.now.time));
  call.reply.ok();
}

[[gnu::flatten]] void get(Call& call) { call.reply_with(call.read_text(call.keys[0])); }

void getset(Call& call) {
  get(call);
  store(call, call.keys[0], call.words[2], never);
}

void getdel(Call& call) {
  get(call);
  call.db.erase(call.keys[0], call.now);
}

void mget(Call& call) {
  call.reply.array(call.keys.size());
  for (const HashedText& key : call.keys) {
    const Item* const item = call.use(key);
    ++(item != nullptr ? call.worker.counters.hits : call.worker.counters.misses);
    call.reply_with(item != nullptr ? text_of(item->object) : std::nullopt);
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

/// For a key that is not there or holds text. Answers with the new size.
void write_at(Call& call, std::size_t offset, std::string_view piece) {
  call.check_text_size(offset + piece.size());
  const std::span<char> text = call.writable_text(call.keys[0], offset + piece.size());
  std::ranges::copy(piece, text.subspan(offset).begin());
  call.db.note_change(call.keys[0], 0);
  call.reply.integer(text.size());
}

void append(Call& call) {
  const std::string_view before = call.find_text(call.keys[0]).value_or("");
  const std::size_t size = before.size() + call.words[2].size();
  if (size > longest_copied_text) return write_at(call, before.size(), call.words[2]);
  call.db.put(call.m, call.keys[0], String::make(call.m, before, call.words[2]), call.now);
  call.reply.integer(size);
}

void setrange(Call& call) {
  const std::int64_t offset = integer_of(call.words[2]);
  if (offset < 0) refuse("offset is out of range");
  const std::size_t size = call.find_text(call.keys[0]).value_or("").size();
  if (call.words[3].empty()) return call.reply.integer(size);
  write_at(call, static_cast<std::size_t>(offset), call.words[3]);
}

void string_length(Call& call) {
  call.reply.integer(call.read_text(call.keys[0]).value_or("").size());
}

void getrange(Call& call) {
  const std::int64_t from = integer_of(call.words[2]);
  const std::int64_t to = integer_of(call.words[3]);
  const std::string_view text = call.read_text(call.keys[0]).value_or("");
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
  const Text text = call.find_text(call.keys[0]);
  const std::int64_t value = checked_sum(text ? integer_of(*text) : 0, sign * step);
  store(call, call.keys[0], std::to_string(value), same_expiry);
  call.reply.integer(value);
}

void incrbyfloat(Call& call) {
  const Text text = call.find_text(call.keys[0]);
  const long double before = text ? float_of(*text) : 0;
  const std::string sum = float_sum(before, float_of(call.words[2]));
  store(call, call.keys[0], sum, same_expiry);
  call.reply.bulk(sum);
}

/// A longest common subsequence, as runs of bytes that are next to each other in both texts.
struct Subsequence {
  struct Run {
    std::size_t in_a;
    std::size_t in_b;
    std::size_t length;
  };

  Subsequence(Mutator& m, std::string_view a, std::string_view b) {
    std::vector<std::uint32_t> lengths((a.size() + 1) * (b.size() + 1));
    const auto of = [&](std::size_t i, std::size_t j) -> auto& {
      return lengths[i * (b.size() + 1) + j];
    };
    for (std::size_t i = 0; i < a.size(); ++i, m.poll()) {
      for (std::size_t j = 0; j < b.size(); ++j) {
        of(i + 1, j + 1) = a[i] == b[j] ? of(i, j) + 1 : std::max(of(i, j + 1), of(i + 1, j));
      }
    }
    for (std::size_t i = a.size(), j = b.size(); i != 0 && j != 0;) {
      std::size_t length = 0;
      for (; i != 0 && j != 0 && a[i - 1] == b[j - 1]; --i, --j, ++length) text += a[i - 1];
      if (length != 0) {
        runs.push_back({i, j, length});
      } else {
        --(of(i - 1, j) > of(i, j - 1) ? i : j);
      }
    }
    std::ranges::reverse(text);
  }

  std::string text;
  std::vector<Run> runs;  ///< The last first.
};

void reply_runs(Reply& reply, const Subsequence& common, std::int64_t least, bool with_lengths) {
  reply.map(2);
  reply.bulk("matches");
  reply.array_of([&] {
    std::size_t count = 0;
    for (const Subsequence::Run& run : common.runs) {
      if (std::cmp_less(run.length, least)) continue;
      reply.array(with_lengths ? 3 : 2);
      for (const std::size_t start : {run.in_a, run.in_b}) {
        reply.array(2);
        reply.integer(start);
        reply.integer(start + run.length - 1);
      }
      if (with_lengths) reply.integer(run.length);
      ++count;
    }
    return count;
  });
  reply.bulk("len");
  reply.integer(common.text.size());
}

void lcs(Call& call) {
  const auto text_at = [&](const HashedText& key) {
    const Item* const item = call.use(key);
    const Text text = item != nullptr ? text_of(item->object) : "";
    if (!text) refuse("The specified keys must contain string values");
    return *text;
  };
  const std::string_view a = text_at(call.keys[0]);
  const std::string_view b = text_at(call.keys[1]);
  bool wants_runs = false;
  bool wants_length = false;
  bool with_lengths = false;
  std::int64_t least = 0;
  for (OptionReader options(call.words, 3); options.has_more();) {
    if (options.take("idx")) {
      wants_runs = true;
    } else if (options.take("len")) {
      wants_length = true;
    } else if (options.take("withmatchlen")) {
      with_lengths = true;
    } else if (options.take("minmatchlen", 1)) {
      least = integer_of(options.next());
    } else {
      refuse_syntax();
    }
  }
  if (wants_runs && wants_length)
    refuse("If you want both the length and indexes, please just use IDX.");
  if (a.size() + 1 > call.longest_text() / sizeof(std::uint32_t) / (b.size() + 1)) {
    refuse("Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
  }
  const Subsequence common(call.m, a, b);
  if (wants_runs) return reply_runs(call.reply, common, least, with_lengths);
  wants_length ? call.reply.integer(common.text.size()) : call.reply.bulk(common.text);
}

}  // namespace

CommandGroup string_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"append", 3, first, append, grows},
      {"decr", 2, first, count_by<-1>, grows},
      {"decrby", 3, first, count_by<-1>, grows},
      {"get", 2, first, get},
      {"getdel", 2, first, getdel, writes},
      {"getex", -2, first, getex, writes},
      {"getrange", 4, first, getrange},
      {"getset", 3, first, getset, grows},
      {"incr", 2, first, count_by<1>, grows},
      {"incrby", 3, first, count_by<1>, grows},
      {"incrbyfloat", 3, first, incrbyfloat, grows},
      {"lcs", -3, first_two, lcs},
      {"mget", -2, rest, mget},
      {"mset", -3, alternate, mset<false>, grows},
      {"msetnx", -3, alternate, mset<true>, grows},
      {"psetex", 4, first, setex<1>, grows},
      {"set", -3, first, set, grows},
      {"setex", 4, first, setex<1000>, grows},
      {"setnx", 3, first, mset<true>, grows},
      {"setrange", 4, first, setrange, grows},
      {"strlen", 2, first, string_length},
      {"substr", 4, first, getrange},
  });
  return {"string", commands};
}

}  // namespace tessera::cache
