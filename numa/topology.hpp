#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "numa/machine.hpp"
#include "os/mapping.hpp"
#include "os/metadata.hpp"

namespace tessera::numa {

/// A node that the heap may take memory from. These are dense, though the kernel's numbers may
/// not be.
enum class Node : std::uint16_t {};
enum class Cpu : std::uint16_t {};

constexpr std::size_t index(Node node) { return static_cast<std::size_t>(node); }

/// Whether something may come from another node when one's own has none.
enum class Reach : bool { own_node, any_node };

/// A heap's view of the machine: the nodes that it places memory on, how far apart they are, and
/// which one each CPU should use. With one node it makes no system call, and the kernel places the
/// memory.
class Topology {
 public:
  static constexpr std::size_t most_nodes = 255;

  /// Has one node if the machine leaves no choice, or refuses the calls.
  explicit Topology(Machine machine);
  static Topology discover() { return Topology(Machine::discover()); }
  /// For the parts that have no use for nodes.
  static const Topology& uniform();

  /// The same machine, treated as one node.
  [[nodiscard]] Topology as_one() const;

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] std::size_t size() const { return ids_.size(); }
  [[nodiscard]] bool is_spread() const { return ids_.size() > 1; }
  [[nodiscard]] int kernel_id(Node node) const { return ids_[index(node)]; }

  /// Every node, starting with `from` and going outward.
  [[nodiscard]] std::span<const Node> by_distance(Node from) const {
    return std::span(orders_).subspan(index(from) * size(), size());
  }
  [[nodiscard]] std::span<const Node> within(Reach reach, Node from) const {
    return by_distance(from).first(reach == Reach::own_node ? 1 : size());
  }
  [[nodiscard]] std::span<const Node> nodes() const { return by_distance(Node{}); }
  /// The nodes of the CPUs that the thread which made this could run on.
  [[nodiscard]] std::span<const Node> homes() const { return homes_; }

  /// The kernel's node `id`, or if its memory cannot be used the nearest. None if there is no such
  /// node.
  [[nodiscard]] std::optional<Node> stand_in_for(int id) const;

  /// Where this thread is at the moment. On a machine of one node that is not worth asking.
  [[nodiscard]] bool tells_cpus_apart() const { return !node_of_cpu_.empty(); }
  [[nodiscard]] Cpu current_cpu() const noexcept {
    return tells_cpus_apart() ? static_cast<Cpu>(machine_.kernel->current_cpu()) : Cpu{};
  }
  [[nodiscard]] Node current() const noexcept {
    return is_spread() ? node_of(current_cpu()) : Node{};
  }
  /// A CPU that was plugged in later counts as the first node's.
  [[nodiscard]] Node node_of(Cpu cpu) const noexcept {
    const auto at = static_cast<std::size_t>(cpu);
    return at < node_of_cpu_.size() ? node_of_cpu_[at] : Node{};
  }
  /// The kernel's node that the CPU is really in.
  [[nodiscard]] int kernel_id(Cpu cpu) const noexcept;

  /// The node of each of `cpus`, in an order that goes round the nodes.
  [[nodiscard]] os::Vector<Node> deal_out(std::span<const unsigned> cpus) const;
  /// Keeps this thread to those of `cpus` that belong to `node`.
  void run_on(Node node, std::span<const unsigned> cpus) const;

  // Only with several nodes.
  /// Has memory that is later committed in `range` come from `node` while that has any.
  void prefer(os::Range range, Node node) const noexcept;
  /// Where a committed page has landed.
  [[nodiscard]] std::optional<Node> node_of(const void* page) const noexcept;

 private:
  Machine machine_;
  os::Vector<int> ids_;
  os::Vector<Node> orders_;
  os::Vector<Node> stand_ins_;  ///< For each of the machine's nodes.
  os::Vector<Node> node_of_cpu_;
  os::Vector<Node> homes_;
};

/// Calls `work(spread)`, which is std::true_type only if there are several nodes, so that the code
/// for one node pays nothing for them.
template <class Work>
void specialised_for(const Topology& topology, Work&& work) {
  topology.is_spread() ? work(std::true_type()) : work(std::false_type());
}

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
