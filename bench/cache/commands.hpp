// The table of commands.
#pragma once

#include "bench/cache/call.hpp"

namespace tessera::cache {

/// What the server says that it is, since clients choose their commands by that.
inline constexpr std::string_view redis_version = "7.0.0";

/// Which words are keys, and so which locks a command takes.
struct Keys {
  int first = 0;  ///< Zero if none is.
  int last = 0;   ///< A negative number counts from the end.
  int step = 0;
  bool is_counted = false;  ///< The word before the first is their number.
  bool locks_all = false;
};

namespace key_words {
inline constexpr Keys none;
inline constexpr Keys first{1, 1, 1};
inline constexpr Keys second{2, 2, 1};
inline constexpr Keys first_two{1, 2, 1};
inline constexpr Keys rest{1, -1, 1};
inline constexpr Keys alternate{1, -1, 2};
inline constexpr Keys counted{2, -1, 1, true};
inline constexpr Keys whole_keyspace{0, 0, 0, false, true};
}  // namespace key_words

enum class Effect : std::uint8_t {
  reads,
  writes,
  grows,    ///< Writes, and may take memory.
  adjusts,  ///< Changes the connection or the server, and no key.
  steers,   ///< The same, and is never queued in a transaction.
};

struct Command {
  std::string_view name;  ///< A subcommand's is like "client|id".
  int arity;              ///< Words, with the name. A negative number is the least.
  Keys keys;
  void (*run)(Call&);  ///< Null if it has only subcommands.
  Effect effect = Effect::reads;

  [[nodiscard]] bool accepts(WordSpan words) const {
    return arity > 0 ? std::ssize(words) == arity : std::ssize(words) >= -arity;
  }

  /// Calls `visit` with each key among words that it accepts.
  template <class Visit>
  void for_each_key(WordSpan words, Visit visit) const {
    if (keys.first == 0) return;
    std::int64_t last = keys.last < 0 ? std::ssize(words) + keys.last : keys.last;
    if (keys.is_counted) {
      const std::int64_t count = parse_integer(words[1]).value_or(0);
      last = count > 0 && count < last ? count + 1 : 0;
    }
    for (std::int64_t i = keys.first; i <= last; i += keys.step) {
      visit(words[static_cast<std::size_t>(i)]);
    }
  }
};

struct CommandGroup {
  std::string_view name;
  std::span<const Command> commands;
};

CommandGroup bit_commands();
CommandGroup connection_commands();
CommandGroup dump_commands();
CommandGroup expiry_commands();
CommandGroup hash_commands();
CommandGroup introspection_commands();
CommandGroup key_commands();
CommandGroup list_commands();
CommandGroup server_commands();
CommandGroup set_commands();
CommandGroup sort_commands();
CommandGroup sorted_set_commands();
CommandGroup string_commands();
CommandGroup transaction_commands();

std::span<const CommandGroup> command_groups();

/// In any case. Null if there is none.
const Command* command_named(std::string_view name);
/// The command or subcommand that a request names. Refuses one that there is not.
const Command& command_of(WordSpan words);

/// The HELP of any command with subcommands.
void list_subcommands(Call& call);
/// The key that SORT stores to.
Text sort_destination(WordSpan words);

}  // namespace tessera::cache
