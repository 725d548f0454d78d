#include "numa/machine.hpp"

#include <numa.h>
#include <numaif.h>

#include <algorithm>
#include <mutex>

#include "numa/node_mask.hpp"

namespace tessera::numa {
namespace {

constexpr int mpol_preferred_many = 5;  // Linux 5.15.
constexpr int relative_nodes_flag = 1 << 14;
constexpr int policy_flags = 7 << 13;

/// Applies the cpuset and the thread's policy. numa_available() reports success when a seccomp
/// filter refuses the calls, so each is tried.
void read_restrictions(Machine& machine) {
  NodeMask allowed;
  NodeMask named;
  int policy = MPOL_DEFAULT;
  machine.can_move = ::move_pages(0, 0, nullptr, nullptr, nullptr, 0) == 0;
  machine.can_bind = ::get_mempolicy(nullptr, allowed.data(), NodeMask::length, nullptr,
                                     MPOL_F_MEMS_ALLOWED) == 0 &&
                     ::get_mempolicy(&policy, named.data(), NodeMask::length, nullptr, 0) == 0 &&
                     ::mbind(nullptr, 0, MPOL_DEFAULT, nullptr, 0, 0) == 0;
  if (!machine.can_bind) return;

  using Inherited = Machine::Inherited;
  const int mode = policy & ~policy_flags;
  const bool is_local = mode == MPOL_DEFAULT || mode == MPOL_LOCAL;
  machine.inherited = (policy & relative_nodes_flag) != 0       ? Inherited::other
                      : is_local || mode == mpol_preferred_many ? Inherited::none
                      : mode == MPOL_BIND                       ? Inherited::bind
                      : mode == MPOL_INTERLEAVE                 ? Inherited::interleave
                                                                : Inherited::other;
  const bool is_restricted = !is_local && machine.inherited != Inherited::other;
  for (Machine::Entry& node : machine.nodes)
    node.has_usable_memory = allowed.has(node.id) && (!is_restricted || named.has(node.id));
}

void read_layout(Machine& machine) {
  static std::mutex libnuma;  // Its look-ups fill caches without locking.
  const std::scoped_lock lock(libnuma);
  for (Machine::Entry& from : machine.nodes) {
    for (const Machine::Entry& to : machine.nodes)
      from.distances.push_back(::numa_distance(from.id, to.id));
  }
  for (int cpu = 0; cpu < ::numa_num_configured_cpus(); ++cpu) {
    const int node = ::numa_node_of_cpu(cpu);
    machine.node_of_cpu.push_back(node < 0 ? machine.nodes.front().id : node);  // Offline.
  }
}

}  // namespace

Machine Machine::discover() {
  Machine machine;
  // libnuma read this from sysfs when it was loaded.
  for (int id = 0; id <= std::min(::numa_max_node(), NodeMask::limit - 1); ++id) {
    if (::numa_bitmask_isbitset(numa_nodes_ptr, static_cast<unsigned>(id)) != 0)
      machine.nodes.push_back({id});
  }
  if (machine.nodes.size() <= 1) {
    return {.nodes = {{machine.nodes.empty() ? 0 : machine.nodes.front().id, true, {0}}}};
  }
  read_layout(machine);
  read_restrictions(machine);
  return machine;
}

}  // namespace tessera::numa
