#include "tools/compare/toolchain.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "tools/compare/contender.hpp"

namespace tessera::compare {
namespace {

namespace fs = std::filesystem;

std::string variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

bool is_program(const fs::path& path) {
  return ::access(path.c_str(), X_OK) == 0 && !is_directory(path);
}

}  // namespace

fs::path find_program(const std::string& name, const std::string& home_variable) {
  if (const fs::path home = variable(home_variable); !home.empty()) {
    if (is_program(home / "bin" / name)) return home / "bin" / name;
    throw Absent(fmt::format("{} is {}, which has no bin/{}", home_variable, home.string(), name));
  }
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  throw Absent(fmt::format("no {} on PATH, and {} is not set", name, home_variable));
}

TemporaryFolder::TemporaryFolder() {
  std::string path = fs::temp_directory_path() / "tessera-peer-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + path);
  }
  path_ = path;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace tessera::compare
