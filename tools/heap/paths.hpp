#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tools/heap/groups.hpp"

namespace tessera::leaks {

struct PathStep {
  /// From the step before: ".name" or "[3]".
  std::string edge;
  Type type;
  std::uint64_t id = 0;
  /// How many steps before this one are left out, in the middle of a long path.
  std::uint64_t skipped = 0;
};

/// Without the root, which is no step.
using Path = std::vector<PathStep>;

/// A shortest path of strong edges to each of `targets`, which must be reachable. If the root
/// refers to objects as well as to groups of roots, paths from those objects come before all
/// others.
std::vector<Path> shortest_paths(const Analysed& heap, const Types& types,
                                 std::span<const Index> targets, ProgressBar& progress);

}  // namespace tessera::leaks
