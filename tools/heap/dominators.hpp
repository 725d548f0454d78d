// An object dominates another if every path from the root to the other passes through it. What it
// dominates is what it retains: all of that would be freed with it.
#pragma once

#include <cstdint>

#include "tools/heap/snapshot.hpp"

namespace tessera::leaks {

/// A reachable object's place in a depth-first search from the root, which is 0. Its dominators all
/// have lower ranks.
using Rank = Index;

struct DominatorTree {
  /// For each object. It is `no_index` for one that only weak edges reach, or none.
  Column<Rank> ranks;
  /// For each rank, its nearest dominator. The root has itself.
  Column<Rank> dominators;

  /// Takes time in proportion to E log N, whatever the shape of the heap.
  DominatorTree(const Snapshot& snapshot, ProgressBar& progress);

  [[nodiscard]] Rank size() const { return static_cast<Rank>(dominators.size()); }

  /// Puts `convert` of each reachable object's value in order of rank.
  template <class From, class Convert>
  auto by_rank(const Column<From>& values, Convert convert) const {
    Table<decltype(convert(From{}))> table(size());
    auto rank_of = ranks.reader();
    auto value_of = values.reader();
    for (std::uint64_t object = 0; object < ranks.size(); ++object) {
      const Rank rank = rank_of[object];
      table.prefetch(rank_of.after(object));
      if (rank != no_index) table[rank] = convert(value_of[object]);
    }
    return table;
  }

  /// In bytes, for each rank.
  [[nodiscard]] Column<std::uint64_t> retained_sizes(const Snapshot& snapshot) const;
  /// For each rank, the name of the edge to it from its dominator. It is `indexed` if the edge has
  /// no name, or there is no such edge.
  [[nodiscard]] Column<Tagged<EdgeKind>> edge_names(const Snapshot& snapshot) const;
};

}  // namespace tessera::leaks
