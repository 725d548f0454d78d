#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

/// Every request looks here, so it is an open table with a hash that ignores case.
class CommandIndex {
 public:
  struct Slot {
    const Command* command = nullptr;
    bool has_subcommands = false;
  };

  static constexpr std::size_t longest_name = 32;

  [[gnu::noinline]] CommandIndex() {
    for (const CommandGroup& group : command_groups()) {
      for (const Command& command : group.commands) {
        slots_[place_of(command.name)].command = &command;
        if (const std::size_t bar = command.name.find('|'); bar != std::string_view::npos) {
          slots_[place_of(command.name.substr(0, bar))].has_subcommands = true;  // It came before.
        }
      }
    }
  }

  [[nodiscard]] Slot find(std::string_view name) const {
    return name.size() <= longest_name ? slots_[place_of(name)] : Slot();
  }

 private:
  [[nodiscard]] std::size_t place_of(std::string_view name) const {
    std::size_t at = 0;
    for (const char c : name) at = at * 37 + (static_cast<unsigned char>(c) & 31);
    for (;; ++at) {
      const Command* const command = slots_[at % slots_.size()].command;
      if (command == nullptr || std::ranges::equal(name, command->name, {}, to_lower)) {
        return at % slots_.size();
      }
    }
  }

  std::array<Slot, 1024> slots_;
};

const CommandIndex& command_index() {
  static const CommandIndex index;
  return index;
}

std::string upper_case(std::string_view lower) {
  std::string text(lower);
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

[[noreturn, gnu::noinline]] void refuse_unknown(WordSpan words) {
  std::string rest;
  for (std::size_t i = 1; i < words.size() && rest.size() < 128; ++i) {
    rest += '\'' + excerpt(words[i], 128 - rest.size()) + "' ";
  }
  refuse("unknown command '" + excerpt(words[0]) + "', with args beginning with: " + rest);
}

[[gnu::noinline]] const Command& subcommand_of(const Command& parent, std::string_view word) {
  const Command* const command = command_named(
      std::string(parent.name).append("|").append(word.substr(0, CommandIndex::longest_name)));
  if (command == nullptr) {
    refuse("unknown subcommand '" + excerpt(word) + "'. Try " + upper_case(parent.name) + " HELP.");
  }
  return *command;
}

}  // namespace

std::span<const CommandGroup> command_groups() {
  static const std::array groups{bit_commands(),    connection_commands(), dump_commands(),
                                 expiry_commands(), hash_commands(),       introspection_commands(),
                                 key_commands(),    list_commands(),       server_commands(),
                                 set_commands(),    sort_commands(),       sorted_set_commands(),
                                 string_commands(), transaction_commands()};
  return groups;
}

const Command* command_named(std::string_view name) { return command_index().find(name).command; }

const Command& command_of(WordSpan words) {
  const auto [command, has_subcommands] = command_index().find(words[0]);
  if (command == nullptr || std::ranges::count(words[0], '|') != 0) refuse_unknown(words);
  return has_subcommands && words.size() > 1 ? subcommand_of(*command, words[1]) : *command;
}

void list_subcommands(Call& call) {
  const std::string_view prefix = call.name.substr(0, call.name.find('|') + 1);
  call.reply.array_of([&] {
    std::size_t lines = 1;
    call.reply.status(upper_case(prefix.substr(0, prefix.size() - 1)) + " has these subcommands:");
    for (const CommandGroup& group : command_groups()) {
      for (const Command& command : group.commands) {
        if (!command.name.starts_with(prefix)) continue;
        call.reply.status(upper_case(command.name.substr(prefix.size())));
        ++lines;
      }
    }
    return lines;
  });
}

}  // namespace tessera::cache
