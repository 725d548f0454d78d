#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "os/mapping.hpp"
#include "os/metadata.hpp"

namespace tessera::numa {

/// A node that the heap may take memory from. These are dense, though the kernel's numbers may
/// not be.
enum class Node : std::uint16_t {};

constexpr std::size_t index(Node node) { return static_cast<std::size_t>(node); }

/// Which nodes there are, how far apart, and which one each CPU should use.
class Topology {
 public:
  struct Description {
    struct Entry {
      int kernel_id;
      os::Vector<int> distances;  ///< To each entry, in order.
    };
    os::Vector<Entry> nodes;
    os::Vector<Node> node_of_cpu;
    bool can_bind = false;
  };

  explicit Topology(Description description);

  /// This machine's, within the process's cpuset. One node where the NUMA calls are refused.
  static Topology discover();

  [[nodiscard]] std::size_t size() const { return description_.nodes.size(); }

  /// The node of the CPU that this thread is on at the moment.
  [[nodiscard]] Node current() const noexcept;

  /// Every node, starting with `from` and going outward.
  [[nodiscard]] std::span<const Node> by_distance(Node from) const {
    return std::span(orders_).subspan(index(from) * size(), size());
  }

  /// Has memory that is later committed in `range` come from `node` while that has any. On a
  /// memfd the policy belongs to the file offset, so binding one view serves them all.
  void prefer(os::Range range, Node node) const noexcept;

 private:
  Description description_;
  os::Vector<Node> orders_;
};

/// One T for each node.
template <class T>
class PerNode {
 public:
  explicit PerNode(const Topology& topology) : values_(topology.size()) {}

  T& operator[](Node node) { return values_[index(node)]; }
  const T& operator[](Node node) const { return values_[index(node)]; }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

 private:
  os::Vector<T> values_;
};

}  // namespace tessera::numa
