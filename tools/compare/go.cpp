#include "tools/compare/go.hpp"
#include "tools/compare/toolchain.hpp"

#include <fmt/core.h>

namespace tessera::compare {

Go::Go() {
  const std::filesystem::path sources = peers_folder() / "go";
  std::vector<std::string> build{find_program("go", "GOROOT"), "build", "-o",
                                 folder_.path() / "harness"};
  if (!exists(sources)) throw Absent(sources.string() + " is missing");
  // Files that are named one by one need no module.
  for (const auto& source : std::filesystem::directory_iterator(sources)) {
    build.push_back(source.path());
  }
  try {
    output_of(build);
  } catch (const RunFailed& error) {
    throw Absent(fmt::format("cannot compile the Go port: {}", error.what()));
  }
}

Contender Go::contender() const { return program_contender("go", folder_.path() / "harness"); }

}  // namespace tessera::compare
