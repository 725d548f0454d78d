#include "numa/topology.hpp"

#include <numa.h>
#include <numaif.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <mutex>
#include <utility>

namespace tessera::numa {
namespace {

constexpr std::size_t mask_word_bits = sizeof(unsigned long) * CHAR_BIT;
constexpr std::size_t max_nodes = 1024;  // The kernel's own limit.
using NodeMask = std::array<unsigned long, max_nodes / mask_word_bits>;

/// numa_available() reports success when a seccomp filter refuses the calls, so ask the kernel.
os::Vector<int> allowed_nodes() {
  NodeMask mask{};
  os::Vector<int> ids;
  if (::get_mempolicy(nullptr, mask.data(), max_nodes + 1, nullptr, MPOL_F_MEMS_ALLOWED) == 0) {
    for (std::size_t id = 0; id < max_nodes; ++id) {
      if ((mask[id / mask_word_bits] >> id % mask_word_bits & 1) != 0) {
        ids.push_back(static_cast<int>(id));
      }
    }
  }
  return ids;
}

}  // namespace

Topology::Topology(Description description) : description_(std::move(description)) {
  for (std::size_t from = 0; from < size(); ++from) {
    // Equally distant nodes start after `from`, so that they do not all spill to the same one.
    for (std::size_t step = 0; step < size(); ++step) {
      orders_.push_back(static_cast<Node>((from + step) % size()));
    }
    const auto& distances = description_.nodes[from].distances;
    std::ranges::stable_sort(std::span(orders_).last(size() - 1), {},
                             [&](Node node) { return distances[index(node)]; });
  }
}

Topology Topology::discover() {
  const os::Vector<int> ids = allowed_nodes();
  if (ids.size() <= 1) return Topology({.nodes = {{0, {0}}}, .node_of_cpu = {}, .can_bind = false});

  static std::mutex libnuma;  // Its look-ups fill caches without locking.
  const std::scoped_lock lock(libnuma);
  const auto distances_from = [&](int from) {
    os::Vector<int> distances;
    for (const int to : ids) distances.push_back(::numa_distance(from, to));
    return distances;
  };
  Description description{.nodes = {}, .node_of_cpu = {}, .can_bind = true};
  for (const int id : ids) description.nodes.push_back({id, distances_from(id)});
  for (int cpu = 0; cpu < ::numa_num_configured_cpus(); ++cpu) {
    // The CPU's own node may have no memory, or be outside the cpuset.
    const int home = ::numa_node_of_cpu(cpu);
    const os::Vector<int> distances = distances_from(home < 0 ? ids.front() : home);
    description.node_of_cpu.push_back(
        static_cast<Node>(std::ranges::min_element(distances) - distances.begin()));
  }
  return Topology(std::move(description));
}

Node Topology::current() const noexcept {
  if (size() == 1) return Node{};
  const auto cpu = static_cast<std::size_t>(::sched_getcpu());
  return cpu < description_.node_of_cpu.size() ? description_.node_of_cpu[cpu] : Node{};
}

void Topology::prefer(os::Range range, Node node) const noexcept {
  if (!description_.can_bind) return;
  const auto id = static_cast<std::size_t>(description_.nodes[index(node)].kernel_id);
  NodeMask mask{};
  mask[id / mask_word_bits] = 1UL << id % mask_word_bits;
  // Called directly because libnuma's wrappers print their errors. A refusal costs only locality.
  ::mbind(range.data(), range.bytes, MPOL_PREFERRED, mask.data(), max_nodes + 1, 0);
}

}  // namespace tessera::numa
