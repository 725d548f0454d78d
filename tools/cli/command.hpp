// A subcommand, described as data, so that only program.cpp has to compile CLI11.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tessera::cli {

enum class ExitStatus { success = 0, failure = 1, usage = 2 };

/// Ends the program with status 2. Any other exception ends it with status 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Both ends are allowed.
struct Range {
  double min;
  double max;
};

/// Takes a number of seconds, or a time with a unit.
struct Seconds {
  double* target;
};

struct Argument {
  /// A bool is a flag. What the target holds beforehand is the default, which --help shows.
  using Target = std::variant<bool*, int*, std::uint64_t*, std::optional<std::uint64_t>*, double*,
                              Seconds, std::string*, std::vector<std::string>*>;

  /// "--heap" is an option, whose lists are comma-separated; "WORKLOAD" is positional.
  std::string name;
  Target target;
  std::string help;
  std::optional<Range> range{};
  std::vector<std::string> choices{};
  bool required = false;
  /// Values that are words, beside others that are not. Like choices, they may be in any case.
  std::vector<std::string> words{};
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Argument> arguments;
  /// Called once the targets are filled in. It owns them, through a captured shared_ptr.
  std::function<ExitStatus()> run;
  /// For a command whose arguments are all flags. Receives another program's command line, word
  /// for word: all that follows "--", or all from the first word that is not a flag.
  std::vector<std::string>* command_line = nullptr;
};

}  // namespace tessera::cli
