// Running the programs that are measured.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/cli/process.hpp"

namespace tessera::costs {

/// A new folder for a child's files, which goes when this does.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  /// A path in it, for an option that expands `%`.
  [[nodiscard]] std::string pattern(const std::string& name) const;
  /// The lines of all its files.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  std::filesystem::path folder_;
};

/// Returns the standard output. Throws std::runtime_error, naming `what`, unless the status is
/// zero.
std::string run_child(const std::string& what, const std::vector<std::string>& command_line,
                      const cli::Environment& environment = {});

/// Throws std::runtime_error if it is not on the PATH.
std::string find_valgrind();

struct Callgrind {
  std::string output;
  /// Under the name of each dump that the program asked for, and the rest under "".
  std::map<std::string, double> instructions;
};

/// `arguments` are callgrind's options, and then the command line.
Callgrind run_callgrind(const std::string& what, const std::vector<std::string>& arguments,
                        const cli::Environment& environment = {});

}  // namespace tessera::costs
