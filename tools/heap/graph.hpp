#pragma once

#include <cstdint>

#include "tools/heap/snapshot.hpp"

namespace tessera::leaks {

/// The strong edges in memory, for a search: 8 bytes for an object and 4 for an edge.
struct Graph {
  struct Vertex {
    /// Into `targets`. Its edges end where those of the next vertex begin.
    std::uint32_t first_edge;
    /// The search's own, and `no_index` at first. It shares a cache line with what is read next.
    Index mark;
  };

  explicit Graph(const Snapshot& snapshot)
      : vertices(std::size_t{snapshot.size()} + 1), targets(snapshot.edges.size()) {
    std::size_t begun = 0;
    std::uint32_t edges = 0;
    snapshot.for_each_strong_edge([&](Index source, const Edge& edge) {
      while (begun <= source) vertices[begun++] = {edges, no_index};
      targets[edges++] = edge.target;
    });
    while (begun < vertices.size()) vertices[begun++] = {edges, no_index};
  }

  Table<Vertex> vertices;
  Table<Index> targets;
};

}  // namespace tessera::leaks
