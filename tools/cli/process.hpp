#pragma once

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

/// Runs the program at the path `argv[0]` to its end, with no shell and an empty standard input.
/// `overrides` is laid over this process's environment. Throws if the program cannot start.
ProcessResult run_process(const std::vector<std::string>& argv, const Environment& overrides = {});

}  // namespace tessera::cli
