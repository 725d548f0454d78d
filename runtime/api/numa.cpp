// Naming nodes, and asking where memory is.
#include <stdexcept>
#include <string>

#include "os/host_state.hpp"
#include "runtime/api/placement.hpp"
#include "runtime/api/running.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

NumaStatistics Heap::numa_statistics() const {
  return runtime::numa_statistics(runtime::Runtime::of(*this));
}

std::optional<double> Placement::local_fraction() const noexcept {
  std::uint64_t local = 0;
  std::uint64_t known = 0;
  for (const Share& share : shares) {
    local += share.node == share.owner ? share.bytes : 0;
    known += share.node >= 0 ? share.bytes : 0;
  }
  if (known == 0) return std::nullopt;
  return static_cast<double>(local) / static_cast<double>(known);
}

Placement abi::placement(ThreadBlock& block) {
  const os::HostState host;
  ++block.calls;
  return runtime::survey_placement(runtime::running_thread(block));
}

void abi::place_large_on(ThreadBlock& block, std::optional<int> node) {
  runtime::MutatorThread& thread = runtime::running_thread(block);
  const numa::Topology& topology = runtime::Runtime::of(thread).topology;
  const std::optional<numa::Node> chosen = node ? topology.stand_in_for(*node) : std::nullopt;
  if (node && !chosen) {
    std::string known;
    for (const numa::Machine::Entry& entry : topology.machine().nodes)
      known += (known.empty() ? "" : ", ") + std::to_string(entry.id);
    throw std::invalid_argument("tessera: there is no node " + std::to_string(*node) +
                                "; this machine has " + known);
  }
  thread.large_node = chosen;
}

}  // namespace tessera::inline v1
