#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "numa/topology.hpp"
#include "os/metadata.hpp"

namespace tessera::runtime {

/// What collection has done on and between nodes: one thread's count, or a heap's total.
class Traffic {
 public:
  Traffic() = default;
  explicit Traffic(const numa::Topology& topology)
      : nodes_(topology.size()), copied_(nodes_ * nodes_) {}

  std::uint64_t& copied(numa::Node from, numa::Node to) {
    return copied_[numa::index(from) * nodes_ + numa::index(to)];
  }
  void count_scan(numa::Node object, numa::Node worker) {
    ++scanned;
    scanned_remotely += object != worker ? 1 : 0;
  }

  void operator+=(const Traffic& other) {
    std::ranges::transform(other.copied_, copied_, copied_.begin(), std::plus());
    scanned += other.scanned;
    scanned_remotely += other.scanned_remotely;
  }

  std::uint64_t scanned = 0;
  std::uint64_t scanned_remotely = 0;

 private:
  std::size_t nodes_ = 0;
  os::Vector<std::uint64_t> copied_;
};

}  // namespace tessera::runtime
