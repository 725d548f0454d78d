// Runs a program as this process's child, so that to others the two act as the program alone would.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <system_error>
#include <vector>

#include "tools/cli/process.hpp"

namespace tessera::launch {

class CannotStart : public std::system_error {
 public:
  using std::system_error::system_error;
};

struct Ending {
  /// As `waitpid` gives it.
  int status = 0;
  double seconds = 0;
  /// The resident memory of the largest process: the program, or one that it waited for.
  std::size_t peak_bytes = 0;
};

/// Looks for the program on PATH, and passes signals on to it until it ends. It calls `meanwhile`,
/// unless that is empty, many times a second. This process must have one thread. It gives up its
/// standard input and output, and is left with every signal blocked.
Ending supervise(const std::vector<std::string>& command_line, const cli::Environment& overrides,
                 const std::function<void()>& meanwhile);

/// Ends this process with the program's status, or by its signal.
[[noreturn]] void end_like(const Ending& ending);

}  // namespace tessera::launch
