#include "numa/machine.hpp"

#include <dlfcn.h>
#include <numa.h>
#include <numaif.h>

#include <algorithm>
#include <charconv>
#include <mutex>
#include <string>

#include "numa/node_mask.hpp"
#include "os/read_file.hpp"
#include "os/system_call.hpp"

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
  using os::system_call;
  machine.can_move = system_call(SYS_move_pages, 0, 0, nullptr, nullptr, nullptr, 0) == 0;
  machine.can_bind =
      system_call(SYS_get_mempolicy, nullptr, allowed.data(), NodeMask::length, nullptr,
                  MPOL_F_MEMS_ALLOWED) == 0 &&
      system_call(SYS_get_mempolicy, &policy, named.data(), NodeMask::length, nullptr, 0) == 0 &&
      system_call(SYS_mbind, nullptr, 0, MPOL_DEFAULT, nullptr, 0, 0) == 0;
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

/// What is used of libnuma. Loading it takes 0.2 ms, which only a machine of several nodes pays.
class Libnuma {
 public:
  /// Adds the distances of the machine's nodes, and their CPUs. Returns false if it is missing.
  bool read_layout(Machine& machine) const {
    if (library_ == nullptr) return false;
    static std::mutex caches;  // Its look-ups fill them without locking.
    const std::scoped_lock lock(caches);
    for (Machine::Entry& from : machine.nodes) {
      for (const Machine::Entry& to : machine.nodes)
        from.distances.push_back(distance_(from.id, to.id));
    }
    for (int cpu = 0; cpu < cpus_(); ++cpu) {
      const int node = node_of_cpu_(cpu);
      machine.node_of_cpu.push_back(node < 0 ? machine.nodes.front().id : node);  // Offline.
    }
    return true;
  }

 private:
  template <class Symbol>
  Symbol* find(const char* name) {
    void* const symbol = library_ != nullptr ? ::dlsym(library_, name) : nullptr;
    if (symbol == nullptr) library_ = nullptr;
    return reinterpret_cast<Symbol*>(symbol);
  }

  void* library_ = ::dlopen("libnuma.so.1", RTLD_NOW | RTLD_LOCAL);
  decltype(numa_distance)* distance_ = find<decltype(numa_distance)>("numa_distance");
  decltype(numa_num_configured_cpus)* cpus_ =
      find<decltype(numa_num_configured_cpus)>("numa_num_configured_cpus");
  decltype(numa_node_of_cpu)* node_of_cpu_ = find<decltype(numa_node_of_cpu)>("numa_node_of_cpu");
};

/// From a list such as "0-1,4".
os::Vector<Machine::Entry> nodes_in(const std::string& list) {
  os::Vector<Machine::Entry> nodes;
  const char* const end = list.data() + list.size();
  for (const char* at = list.data();; ++at) {
    int first = -1;
    at = std::from_chars(at, end, first).ptr;
    int last = first;
    if (*at == '-') at = std::from_chars(at + 1, end, last).ptr;
    for (int id = first; id >= 0 && id <= std::min(last, NodeMask::limit - 1); ++id)
      nodes.push_back({id});
    if (*at != ',') return nodes;
  }
}

}  // namespace

Machine Machine::discover(const std::filesystem::path& root) {
  Machine machine{.nodes = nodes_in(os::read_file(root / "sys/devices/system/node/online"))};
  if (machine.nodes.size() > 1 && Libnuma().read_layout(machine)) {
    read_restrictions(machine);
    return machine;
  }
  return {.nodes = {{machine.nodes.empty() ? 0 : machine.nodes.front().id, true, {0}}}};
}

}  // namespace tessera::numa
