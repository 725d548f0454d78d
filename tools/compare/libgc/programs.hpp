// The programs in bench/libgc, and how each is compiled and run.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::compare::libgc {

enum class Kind {
  small,
  /// Keeps over 100 MiB live, and times its own steps.
  large,
  /// Does nothing.
  idle
};

struct Program {
  /// The Debian program that uses libgc.
  std::string_view host;
  std::string_view source;
  Kind kind;

  /// Such as "guile-search".
  [[nodiscard]] std::string name() const;
};

/// A name is a program's or a host's, and none means all. Throws UsageError.
std::vector<Program> programs_named(std::span<const std::string> names);

/// Holds the sources and the probe.
std::filesystem::path programs_folder();

/// Compiles the program into `folder`, and returns the command line that runs it. Throws Absent if
/// its host is not installed, or RunFailed.
std::vector<std::string> prepare(const Program& program, const std::filesystem::path& folder);

}  // namespace tessera::compare::libgc
