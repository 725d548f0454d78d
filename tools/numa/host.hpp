// The machine that a sweep runs on.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tessera::scaling {

struct Host {
  struct Node {
    int id;
    std::vector<unsigned> cpus;  ///< Those that the sweep may use.
    std::size_t memory_bytes;
    std::size_t available_bytes;  ///< Zero if the process may not use it.
    std::vector<int> distances;
  };
  struct Cpu {
    unsigned number;
    int node;
  };

  /// `cpus` is empty for all that this thread may use. Throws UsageError if it may not use one.
  static Host discover(std::vector<unsigned> cpus);

  std::vector<Node> nodes;
  /// How many of them a heap chooses between, which a cpuset, a policy or a filter may reduce.
  std::size_t heap_nodes;
  /// Going round the nodes, and on each through its cores before their second hardware threads.
  std::vector<Cpu> cpus;
  std::size_t available_bytes;
  /// What else a reader needs in order to repeat the figures.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// As in "0-3,8".
std::string format_cpus(std::span<const unsigned> sorted);

}  // namespace tessera::scaling
