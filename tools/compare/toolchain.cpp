#include "tools/compare/toolchain.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <sstream>

#include "tools/cli/process.hpp"
#include "tools/compare/contender.hpp"

namespace tessera::compare {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  return ::access(path.c_str(), X_OK) == 0 && !is_directory(path);
}

}  // namespace

std::optional<fs::path> find_on_path(const std::string& name) {
  std::istringstream folders(cli::variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  return std::nullopt;
}

fs::path find_program(const std::string& name, const std::string& home_variable) {
  if (const fs::path home = cli::variable(home_variable); !home.empty()) {
    if (is_program(home / "bin" / name)) return home / "bin" / name;
    throw Absent(fmt::format("{} is {}, which has no bin/{}", home_variable, home.string(), name));
  }
  if (const std::optional<fs::path> found = find_on_path(name)) return *found;
  throw Absent(fmt::format("no {} on PATH, and {} is not set", name, home_variable));
}

}  // namespace tessera::compare
