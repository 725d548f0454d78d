// COMMAND, which describes the table of commands.
#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

/// Of the commands whose names pass.
template <class Passes>
std::vector<const Command*> commands_where(Passes passes) {
  std::vector<const Command*> found;
  for (const CommandGroup& group : command_groups()) {
    for (const Command& command : group.commands) {
      if (passes(command.name)) found.push_back(&command);
    }
  }
  return found;
}

bool is_top_level(std::string_view name) { return name.find('|') == std::string_view::npos; }

std::string_view group_of(const Command& command) {
  return std::ranges::find_if(command_groups(),
                              [&](const CommandGroup& group) {
                                return std::ranges::any_of(
                                    group.commands,
                                    [&](const Command& each) { return &each == &command; });
                              })
      ->name;
}

/// The commands that the words after the subcommand name, with null for none, or else all.
std::vector<const Command*> commands_asked_for(const Call& call) {
  if (call.words.size() <= 2) return commands_where(is_top_level);
  std::vector<const Command*> found;
  std::ranges::transform(call.words.subspan(2), std::back_inserter(found), command_named);
  return found;
}

void describe_command(Reply& reply, const Command& command) {
  const Keys& keys = command.keys;
  std::vector<std::string_view> flags;
  if (command.effect == Effect::writes || command.effect == Effect::grows)
    flags.emplace_back("write");
  if (command.effect == Effect::grows) flags.emplace_back("denyoom");
  if (command.effect == Effect::reads && (keys.first != 0 || keys.locks_all))
    flags.emplace_back("readonly");
  if (keys.is_counted || (keys.first != 0 && keys.locks_all)) flags.emplace_back("movablekeys");

  reply.array(10);
  reply.bulk(command.name);
  reply.integer(command.arity);
  reply.set(flags.size());
  for (const std::string_view flag : flags) reply.status(flag);
  for (const int place : {keys.first, keys.last, keys.step})
    reply.integer(keys.is_counted ? 0 : place);
  for (int i = 0; i < 3; ++i) reply.set(0);  // Access categories, tips and key specifications.
  const auto subcommands = commands_where([&](std::string_view name) {
    return name.starts_with(command.name) && name.substr(command.name.size()).starts_with('|');
  });
  subcommands.empty() ? reply.set(0) : reply.array(subcommands.size());
  for (const Command* const each : subcommands) describe_command(reply, *each);
}

void command_info(Call& call) {
  const std::vector<const Command*> commands = commands_asked_for(call);
  call.reply.array(commands.size());
  for (const Command* const command : commands) {
    command != nullptr ? describe_command(call.reply, *command) : call.reply.null();
    call.m.poll();
  }
}

void command_docs(Call& call) {
  std::vector<const Command*> commands = commands_asked_for(call);
  std::erase(commands, nullptr);
  call.reply.map(commands.size());
  for (const Command* const command : commands) {
    call.reply.bulk(command->name);
    call.reply.map(2);
    call.reply.bulk("summary");
    call.reply.bulk(command->name == "heapsnapshot" ? "Write a heap snapshot" : "As in Redis");
    call.reply.bulk("group");
    call.reply.bulk(group_of(*command));
    call.m.poll();
  }
}

void command_count(Call& call) { call.reply.integer(commands_where(is_top_level).size()); }

void command_list(Call& call) {
  OptionReader options(call.words, 2);
  Glob pattern;
  if (options.take("filterby", 2)) {
    if (!options.take("pattern")) refuse_syntax();
    pattern = Glob(options.next());
  }
  if (options.has_more()) refuse_syntax();
  const auto commands =
      commands_where([&](std::string_view name) { return pattern.matches(name); });
  call.reply.array(commands.size());
  for (const Command* const command : commands) call.reply.bulk(command->name);
}

void command_getkeys(Call& call) {
  const WordSpan words = call.words.subspan(2);
  const Command* command = nullptr;
  try {
    command = &command_of(words);
  } catch (const Refusal&) {
    refuse("Invalid command specified");
  }
  if (command->keys.first == 0) refuse("The command has no key arguments");
  if (!command->accepts(words)) refuse("Invalid number of arguments specified for command");
  std::vector<std::string_view> keys;
  command->for_each_key(words, [&](std::string_view key) { keys.push_back(key); });
  if (keys.empty()) refuse("Invalid arguments specified for command");
  if (const Text key = command->name == "sort" ? sort_destination(words) : std::nullopt)
    keys.push_back(*key);
  call.reply.array(keys.size());
  for (const std::string_view key : keys) call.reply.bulk(key);
}

}  // namespace

CommandGroup introspection_commands() {
  using namespace key_words;
  static constexpr auto commands = std::to_array<Command>({
      {"command", -1, none, command_info},
      {"command|count", 2, none, command_count},
      {"command|docs", -2, none, command_docs},
      {"command|getkeys", -3, none, command_getkeys},
      {"command|help", 2, none, list_subcommands},
      {"command|info", -2, none, command_info},
      {"command|list", -2, none, command_list},
  });
  return {"server", commands};
}

}  // namespace tessera::cache
