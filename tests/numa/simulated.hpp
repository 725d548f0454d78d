#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <numeric>
#include <optional>

#include "numa/topology.hpp"

namespace tessera::numa {

/// A machine on which each thread is on whichever CPU it says. Nothing is really bound: memory
/// lands where it was last asked for, unless that node is full.
class SimulatedKernel final : public Kernel {
 public:
  static constexpr unsigned cpus = 64;
  static inline thread_local unsigned cpu = 0;

  static const SimulatedKernel& get() {
    static constinit const SimulatedKernel kernel;
    return kernel;
  }

  /// The kernel's numbers of a node that has no room, and of the one that gets its memory.
  static inline std::atomic<int> full = -1;
  static inline std::atomic<int> overflow = -1;
  /// Answers for `locate`, since no pages are tracked here.
  static inline std::function<int(std::uintptr_t)> locator;

  [[nodiscard]] unsigned current_cpu() const noexcept override { return cpu; }
  [[nodiscard]] os::Vector<unsigned> allowed_cpus() const override {
    os::Vector<unsigned> all(cpus);
    std::iota(all.begin(), all.end(), 0U);
    return all;
  }
  void run_on(std::span<const unsigned> some) const noexcept override { cpu = some.front(); }

  void prefer(os::Range /*range*/, int node,
              std::span<const int> /*fence*/) const noexcept override {
    asked_ = node;
  }
  void forget_preference(os::Range /*range*/) const noexcept override {}
  void move(os::Range /*range*/, int node) const noexcept override { asked_ = node; }
  [[nodiscard]] std::optional<int> node_of(const void* /*page*/) const noexcept override {
    return asked_ == full ? overflow.load() : asked_;
  }
  void locate(os::Range range, std::span<int> nodes) const noexcept override {
    std::ranges::fill(nodes, locator ? locator(range.begin) : -1);
  }

 private:
  static inline thread_local int asked_ = -1;
};

/// Sparse, so that a kernel's number is never mistaken for a Node.
constexpr int simulated_id(std::size_t node) { return static_cast<int>(3 * node + 1); }

/// Nodes in a ring. CPU n is on node n modulo their number.
inline Machine ring_machine(std::size_t nodes) {
  Machine machine{.nodes = {}, .kernel = &SimulatedKernel::get()};
  for (std::size_t from = 0; from < nodes; ++from) {
    machine.nodes.push_back({simulated_id(from)});
    for (std::size_t to = 0; to < nodes; ++to) {
      const std::size_t ahead = (to + nodes - from) % nodes;
      const std::size_t hops = std::min(ahead, nodes - ahead);
      machine.nodes.back().distances.push_back(static_cast<int>(10 + 10 * hops));
    }
  }
  for (unsigned cpu = 0; cpu < SimulatedKernel::cpus; ++cpu)
    machine.node_of_cpu.push_back(simulated_id(cpu % nodes));
  return machine;
}

inline Topology simulated_ring(std::size_t nodes) { return Topology(ring_machine(nodes)); }

}  // namespace tessera::numa
