#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::doctor {

struct Result {
  std::string_view id;
  bool required;  ///< No heap starts without it.
  bool ok;
  std::string found;
  std::string_view cost;    ///< Of going without.
  std::string_view remedy;  ///< The setting that gets it.
};

/// Tries each thing that a heap can use, in a child process, which a seccomp filter may kill.
/// Settings and cgroups are read below `root`.
std::vector<Result> run_checks(const std::filesystem::path& root = "/");

}  // namespace tessera::doctor
