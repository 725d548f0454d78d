#include "numa/machine.hpp"

#include <linux/mempolicy.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "numa/node_mask.hpp"
#include "os/read_file.hpp"
#include "os/system_call.hpp"

namespace tessera::numa {
namespace {

constexpr int mpol_preferred_many = 5;  // Linux 5.15.
constexpr int relative_nodes_flag = 1 << 14;
constexpr int policy_flags = 7 << 13;

/// Applies the cpuset and the thread's policy. A seccomp filter may refuse any of the calls, so
/// each is tried.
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

/// The numbers below `limit` in a list such as "0-1,4" or "10 21".
os::Vector<int> numbers_in(const std::string& list, int limit) {
  os::Vector<int> numbers;
  const char* const end = list.data() + list.size();
  for (const char* at = list.data();; ++at) {
    int first = -1;
    at = std::from_chars(at, end, first).ptr;
    int last = first;
    if (*at == '-') at = std::from_chars(at + 1, end, last).ptr;
    for (int each = first; each >= 0 && each <= std::min(last, limit - 1); ++each)
      numbers.push_back(each);
    if (*at != ',' && *at != ' ') return numbers;
  }
}

/// Adds the nodes' distances and CPUs. libnuma would read them through the host's descriptors, and
/// its constructor adds 0.2 ms to the start of every process.
void read_layout(Machine& machine, const std::filesystem::path& folder) {
  constexpr int most_cpus = 8192;  // The kernel's own limits and usual distances.
  constexpr int distance_limit = 256;
  constexpr int local = 10;
  constexpr int remote = 20;
  const os::FileReader reader;
  for (Machine::Entry& node : machine.nodes) {
    const std::filesystem::path own = folder / ("node" + std::to_string(node.id));
    node.distances = numbers_in(reader.read(own / "distance"), distance_limit);
    if (node.distances.size() != machine.nodes.size()) {
      node.distances.clear();
      for (const Machine::Entry& to : machine.nodes)
        node.distances.push_back(to.id == node.id ? local : remote);
    }
    for (const int cpu : numbers_in(reader.read(own / "cpulist"), most_cpus)) {
      const auto at = static_cast<std::size_t>(cpu);
      // Any that no node lists is offline.
      if (at >= machine.node_of_cpu.size()) machine.node_of_cpu.resize(at + 1, machine.nodes[0].id);
      machine.node_of_cpu[at] = node.id;
    }
  }
}

}  // namespace

Machine Machine::discover(const std::filesystem::path& root) {
  const std::filesystem::path folder = root / "sys/devices/system/node";
  const os::Vector<int> ids = numbers_in(os::read_file(folder / "online"), NodeMask::limit);
  if (ids.size() <= 1) return {.nodes = {{ids.empty() ? 0 : ids.front(), true, {0}}}};
  Machine machine{.nodes = {}};
  for (const int id : ids) machine.nodes.push_back({id});
  read_layout(machine, folder);
  read_restrictions(machine);
  return machine;
}

}  // namespace tessera::numa
