#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tessera::cli {

using Environment = std::map<std::string, std::string>;

/// From this process's environment. Empty if it is not set.
std::string variable(const std::string& name);

struct ProcessResult {
  /// The exit status, or 128 plus the signal that ended the process.
  int status = 0;
  int signal = 0;
  std::string out;
  std::string err;
};

/// Looks at a process while it runs.
struct Watcher {
  /// Must not throw. The process may just have ended, but its id is not yet another's.
  std::function<void(pid_t)> look;
  std::chrono::milliseconds period{};
};

/// Runs the program at the path `argv[0]` to its end, with no shell and an empty standard input.
/// `overrides` is laid over this process's environment. Throws if the program cannot start.
ProcessResult run_process(const std::vector<std::string>& argv, const Environment& overrides = {},
                          const Watcher& watcher = {});

}  // namespace tessera::cli
