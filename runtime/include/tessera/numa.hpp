// What a heap can tell of where its memory is. Nodes have the kernel's numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tessera::inline v1 {

/// Counts from the start of the heap.
struct NumaStatistics {
  /// The nodes that the heap chooses between. With only one, the kernel places its memory.
  std::vector<int> nodes;
  /// What collections copied from `nodes[i]` to `nodes[j]` is `copied_bytes[i][j]`.
  std::vector<std::vector<std::uint64_t>> copied_bytes;

  /// Objects that collections traced, and those of them that a worker on another node did. Counted
  /// only with several nodes.
  std::uint64_t scanned_objects = 0;
  std::uint64_t remote_objects = 0;

  std::uint64_t spilled_bytes = 0;   ///< Of regions that were wanted on one node and got another.
  std::uint64_t migrated_bytes = 0;  ///< Of regions whose pages the kernel was made to move.
};

/// Where the kernel says that the live objects are.
struct Placement {
  struct Share {
    int owner;  ///< The node of the thread that reaches them.
    int node;   ///< The node that they are on, or -1 if the kernel will not say.
    std::uint64_t bytes;
  };

  /// The part that is on its owner's node. None if nothing is live, or the kernel will not say.
  [[nodiscard]] std::optional<double> local_fraction() const noexcept;

  std::vector<Share> shares;  ///< In order of owner and then of node. None is empty.
};

}  // namespace tessera::inline v1
