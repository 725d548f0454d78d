#pragma once

#include <sched.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "numa/topology.hpp"

namespace tessera::numa {

/// Nodes in a ring, with sparse kernel numbers, on which nothing is really bound. CPU n belongs to
/// `node_of_cpu(n)`.
template <class NodeOfCpu>
Topology simulated_ring(std::size_t nodes, NodeOfCpu node_of_cpu) {
  Topology::Description description;
  for (std::size_t from = 0; from < nodes; ++from) {
    description.nodes.push_back({static_cast<int>(3 * from + 1), {}});
    for (std::size_t to = 0; to < nodes; ++to) {
      const std::size_t ahead = (to + nodes - from) % nodes;
      const std::size_t hops = std::min(ahead, nodes - ahead);
      description.nodes.back().distances.push_back(static_cast<int>(10 + 10 * hops));
    }
  }
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    description.node_of_cpu.push_back(static_cast<Node>(node_of_cpu(cpu)));
  }
  return Topology(std::move(description));
}

/// Neighbouring CPUs are on different nodes.
inline Topology simulated_ring(std::size_t nodes) {
  return simulated_ring(nodes, [&](std::size_t cpu) { return cpu % nodes; });
}

}  // namespace tessera::numa
