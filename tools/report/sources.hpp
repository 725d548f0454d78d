// Turns what the user named into series of lines, each from one process and oldest first.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/report/sieve.hpp"
#include "tools/report/spool.hpp"

namespace tessera::report {

/// One process's lines in one file.
struct Source {
  std::string path;
  /// What the names of a rotated set have in common.
  std::string set{};
  /// Empty unless the set holds several.
  std::string process{};
  /// Why it cannot be read, as a sentence without its full stop. Empty if it can.
  std::string complaint{};
  /// Its being unreadable spoils nothing: it is empty, or merely lies in a folder that was named.
  bool dispensable = false;
  std::vector<std::string> notes{};
  /// Holds the lines, unless the file can be read again as it is.
  std::optional<Spool> spool{};

  /// Goes on while `visit` returns true.
  void for_each(const std::function<bool(const Line&)>& visit) const;
};

/// An argument is a file, a folder of files, or "-" for standard input. Throws if one cannot be
/// read, or mixes processes that cannot be told apart.
std::vector<Source> sources_of(std::span<const std::string> arguments);

}  // namespace tessera::report
