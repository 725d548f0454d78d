#include "bench/cache/call.hpp"

#include <unordered_map>

namespace tessera::cache {
namespace {

constexpr std::string_view over_limit = "OOM command not allowed when used memory > 'maxmemory'.";

char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

const Command* find_command(std::string_view word) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Command*> all;
    for (const auto group : {hash_commands(), key_commands(), list_commands(), server_commands(),
                             set_commands(), sorted_set_commands(), string_commands()}) {
      for (const Command& command : group) all.emplace(command.name, &command);
    }
    return all;
  }();
  std::array<char, 16> name{};
  if (word.size() > name.size()) return nullptr;
  std::ranges::transform(word, name.begin(), to_lower);
  const auto found = by_name.find({name.data(), word.size()});
  return found != by_name.end() ? found->second : nullptr;
}

[[noreturn]] void refuse_unknown(std::span<const std::string_view> words) {
  std::string rest;
  for (std::size_t i = 1; i < words.size() && rest.size() < 128; ++i) {
    rest += '\'' + excerpt(words[i], 128 - rest.size()) + "' ";
  }
  refuse("unknown command '" + excerpt(words[0]) + "', with args beginning with: " + rest);
}

/// Evicts until the request's own bytes fit under the limit.
void make_room(Worker& worker) {
  State& state = worker.state;
  if (state.max_memory == 0) return;
  const std::size_t wanted = worker.request.bytes;
  while (state.keyspace.used_bytes() + wanted > state.max_memory) {
    if (!state.config.evicts || wanted > state.max_memory ||
        !state.keyspace.evict(worker.m, worker.random)) {
      throw Refusal{std::string(over_limit)};
    }
  }
}

/// Hashes the request's keys, and returns their locks.
Keyspace::Locks gather_keys(Worker& worker, Command::Keys keys) {
  using enum Command::Keys;
  worker.keys.clear();
  if (keys == none) return 0;
  if (keys == whole_keyspace) return Keyspace::all_locks;
  const auto& words = worker.request.words;
  Keyspace::Locks locks = 0;
  for (std::size_t i = 1; i < (keys == first ? 2 : words.size()); i += keys == alternate ? 2 : 1) {
    locks |= Keyspace::lock_of(Keyspace::shard_of(worker.keys.emplace_back(words[i])));
  }
  return locks;
}

void run_command(Worker& worker, const Command& command, Buffer& out) {
  const auto& words = worker.request.words;
  if (command.arity > 0 ? std::ssize(words) != command.arity : std::ssize(words) < -command.arity) {
    refuse_arity(command.name);
  }
  if (command.memory == Command::Memory::takes) make_room(worker);
  Keyspace& keyspace = worker.state.keyspace;
  const Keyspace::Hold hold(worker.m, keyspace, gather_keys(worker, command.keys));
  Call call{worker, worker.m,    keyspace,   command.name,
            words,  worker.keys, Reply(out), Instant::now()};
  ++worker.counters.commands;
  command.run(call);
}

/// Takes one element of a pattern that is not a star, and returns whether `c` matches it.
bool take_matching(std::string_view& pattern, char c) {
  const auto take = [&] {
    const char first = pattern.front();
    pattern.remove_prefix(1);
    return first;
  };
  const char first = take();
  if (first == '?') return true;
  if (first != '[') return (first == '\\' && !pattern.empty() ? take() : first) == c;

  const bool negated = pattern.starts_with('^') && take() != 0;
  bool found = false;
  while (!pattern.empty()) {
    const char from = take();
    if (from == ']') break;
    if (from == '\\' && !pattern.empty()) {
      found |= take() == c;
    } else if (pattern.size() >= 2 && pattern.front() == '-') {
      take();
      const char to = take();
      found |= c >= std::min(from, to) && c <= std::max(from, to);
    } else {
      found |= from == c;
    }
  }
  return found != negated;
}

}  // namespace

void refuse(std::string_view why) { throw Refusal{"ERR " + std::string(why)}; }
void refuse_syntax() { refuse("syntax error"); }
void refuse_type() {
  throw Refusal{"WRONGTYPE Operation against a key holding the wrong kind of value"};
}
void refuse_arity(std::string_view command) {
  refuse("wrong number of arguments for '" + std::string(command) + "' command");
}

bool is_word(std::string_view word, std::string_view lower) {
  return std::ranges::equal(word, lower, {}, to_lower);
}

std::string excerpt(std::string_view word, std::size_t most) {
  word = word.substr(0, most);
  return std::string(word.substr(0, word.find('\0')));
}

// Only the last star is ever tried again, so no pattern takes exponential time.
bool matches_glob(std::string_view pattern, std::string_view text) {
  std::optional<std::string_view> after_star;
  std::string_view retry;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      after_star = pattern = pattern.substr(1);
      retry = text;
    } else if (!pattern.empty() && take_matching(pattern, text.front())) {
      text.remove_prefix(1);
    } else if (after_star) {
      pattern = *after_star;
      text = retry = retry.substr(1);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

std::int64_t integer_of(std::string_view word) {
  const auto value = parse_integer(word);
  if (!value) refuse("value is not an integer or out of range");
  return *value;
}

std::size_t count_of(std::string_view word) {
  const std::int64_t value = parse_integer(word).value_or(-1);
  if (value < 0) refuse("value is out of range, must be positive");
  return static_cast<std::size_t>(value);
}

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) refuse("increment or decrement would overflow");
  return a;
}

Time Call::time_of(std::int64_t amount, std::int64_t unit, Time base) const {
  if (__builtin_mul_overflow(amount, unit, &amount) ||
      __builtin_add_overflow(amount, base, &base)) {
    refuse_time();
  }
  return base;
}

void Call::refuse_time() const {
  refuse("invalid expire time in '" + std::string(name) + "' command");
}

bool execute(Worker& worker, Buffer& out) {
  const std::string_view word = worker.request.words[0];
  const std::size_t begin = out.size();
  const auto fail = [&](std::string text) {
    out.resize(begin);
    Reply(out).error(std::move(text));
  };
  try {
    if (const Command* const command = find_command(word)) {
      run_command(worker, *command, out);
      return command->name != "quit";
    }
    // A web page can make a browser post to this port, with commands in the body.
    if (is_word(word, "post") || is_word(word, "host:")) return false;
    refuse_unknown(worker.request.words);
  } catch (Refusal& refusal) {
    fail(std::move(refusal.text));
  } catch (const std::bad_alloc&) {
    fail("OOM the heap is full");
  }
  return true;
}

}  // namespace tessera::cache
