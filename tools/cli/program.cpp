#include "tools/cli/program.hpp"

#include <fmt/core.h>
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <type_traits>

#include "runtime/api/options/words.hpp"
#include "tools/cli/output.hpp"

namespace tessera::cli {
namespace {

// CLI::Range lets NaN through.
CLI::Validator within(Range range) {
  const std::string bounds = fmt::format("from {} to {}", range.min, range.max);
  return {[=](const std::string& text) {
            double value = 0;
            const bool good =
                CLI::detail::lexical_cast(text, value) && value >= range.min && value <= range.max;
            return good ? "" : fmt::format("'{}' is not a number {}", text, bounds);
          },
          bounds};
}

// CLI11 wraps a negative number into an unsigned target, and clamps one that is too large.
std::string check_unsigned(const std::string& text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool good = error == std::errc{} && end == text.data() + text.size();
  return good ? "" : fmt::format("'{}' is not an unsigned 64-bit number", text);
}

std::string as_seconds(const std::string& text) {
  const std::optional<double> nanoseconds = runtime::parse_quantity(text, runtime::time_units);
  return nanoseconds ? fmt::format("{}", *nanoseconds / 1e9) : text;
}

/// Takes the blanks from around a value that is one of the argument's words, and mends its case.
std::string as_spelt(const Argument& argument, const std::string& text) {
  for (const auto* words : {&argument.choices, &argument.words}) {
    for (const std::string& word : *words) {
      if (runtime::is_same_word(runtime::trimmed(text), word)) return word;
    }
  }
  return text;
}

template <class T>
CLI::Option* add_target(CLI::App& app, const Argument& argument, T* pointer) {
  T& target = *pointer;
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(argument.name, target, argument.help);
  } else {
    CLI::Option* option = app.add_option(argument.name, target, argument.help);
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      if (option->nonpositional()) option->delimiter(',')->allow_extra_args(false);
    } else if (target != T{}) {
      option->capture_default_str();
    }
    if constexpr (std::is_constructible_v<std::optional<std::uint64_t>, T> &&
                  !std::is_signed_v<T>) {
      option->check(check_unsigned);
    }
    return option;
  }
}

CLI::Option* add_target(CLI::App& app, const Argument& argument, Seconds seconds) {
  return add_target(app, argument, seconds.target)->transform(as_seconds);
}

void add_arguments(CLI::App& app, const Command& command) {
  for (const Argument& argument : command.arguments) {
    CLI::Option* option =
        std::visit([&](auto target) { return add_target(app, argument, target); }, argument.target);
    option->required(argument.required);
    option->transform([&argument](const std::string& text) { return as_spelt(argument, text); });
    if (argument.range) option->check(within(*argument.range));
    if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
  }
}

/// Returns false if it has answered --help or --version.
bool parse(CLI::App& program, std::span<const char* const> argv) {
  program.set_version_flag("--version", program.get_name() + " " TESSERA_VERSION);
  try {
    program.parse(static_cast<int>(argv.size()), argv.data());
  } catch (const CLI::Success& request) {
    program.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return true;
}

/// Returns the words before it. CLI11 would take "[a,b]" among the rest for a list.
std::span<const char* const> take_command_line(std::span<const char* const> argv,
                                               std::vector<std::string>& command_line) {
  const auto end = std::find_if(argv.begin() + 2, argv.end(), [](std::string_view word) {
    return word == "--" || !word.starts_with('-');
  });
  const bool is_marked = end != argv.end() && std::string_view(*end) == "--";
  command_line.assign(is_marked ? end + 1 : end, argv.end());
  return {argv.begin(), end};
}

ExitStatus parse_and_run(std::span<const Command> commands, std::span<const char* const> argv) {
  CLI::App program("A moving, garbage-collected heap for Linux", "tessera");
  program.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App& app = *program.add_subcommand(command.name, command.summary);
    add_arguments(app, command);
    if (command.command_line == nullptr) continue;
    app.footer("After the options: -- PROGRAM [ARGUMENT...]");
    if (argv.size() > 1 && argv[1] == command.name) {
      argv = take_command_line(argv, *command.command_line);
    }
  }
  if (!parse(program, argv)) return ExitStatus::success;
  for (const Command& command : commands) {
    if (program.got_subcommand(command.name)) return command.run();
  }
  throw UsageError("name a command; tessera --help lists them");
}

ExitStatus reporting_errors(const std::function<ExitStatus()>& run) {
  try {
    const ExitStatus status = run();
    flush_output();
    return status;
  } catch (const UsageError& error) {
    print_diagnostic(error.what());
    return ExitStatus::usage;
  } catch (const std::exception& error) {
    print_diagnostic(error.what());
    return ExitStatus::failure;
  }
}

}  // namespace

const char* version() { return TESSERA_VERSION; }

ExitStatus run_program(std::span<const Command> commands, std::span<const char* const> argv) {
  return reporting_errors([&] { return parse_and_run(commands, argv); });
}

ExitStatus run_program(const Command& command, std::span<const char* const> argv) {
  return reporting_errors([&] {
    CLI::App program(command.summary, command.name);
    add_arguments(program, command);
    return parse(program, argv) ? command.run() : ExitStatus::success;
  });
}

}  // namespace tessera::cli
