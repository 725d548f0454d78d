// Naming nodes, and asking where memory is.
#include <algorithm>
#include <stdexcept>
#include <string>
#include <tuple>

#include "os/host_state.hpp"
#include "os/in_library.hpp"
#include "runtime/api/running.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/trace/verify/reachable.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

/// Adds up objects' bytes by their owner and by the node that move_pages gives for them.
class PageSurvey {
 public:
  explicit PageSurvey(const Space& space) : space_(space), nodes_(space.geometry.regions()) {}

  void add(int owner, const Object& object) {
    for (Address at = object.address; at < object.end();) {
      const Address next = std::min(object.end(), Address(round_up(at.raw() + 1, os::page_bytes)));
      share_of(owner, node_of(at)).bytes += next - at;
      at = next;
    }
  }

  os::Vector<Placement::Share> shares;

 private:
  Placement::Share& share_of(int owner, int node) {
    const auto found = std::find_if(shares.rbegin(), shares.rend(), [&](const auto& share) {
      return share.owner == owner && share.node == node;
    });
    return found != shares.rend() ? *found : shares.emplace_back(Placement::Share{owner, node, 0});
  }

  int node_of(Address address) {
    const std::size_t region_bytes = space_.geometry.region_bytes();
    const std::size_t within = address.raw() % region_bytes;
    os::Vector<int>& nodes = nodes_[index(space_.geometry.region(address))];
    if (nodes.empty()) {
      const os::Range range{reinterpret_cast<std::uintptr_t>(memory_at(address - within)),
                            region_bytes};
      // The kernel knows only the pages that have been touched through this view.
      for (std::size_t page = 0; page < region_bytes; page += os::page_bytes)
        load_word(address - within + page);
      nodes.resize(region_bytes / os::page_bytes);
      space_.topology.machine().kernel->locate(range, nodes);
    }
    return std::max(-1, nodes[within / os::page_bytes]);
  }

  const Space& space_;
  os::Vector<os::Vector<int>> nodes_;  ///< By region and page.
};

}  // namespace
}  // namespace tessera::runtime

namespace tessera::inline v1 {

using namespace runtime;

NumaStatistics Heap::numa_statistics() const {
  const os::InLibrary inside;
  const Runtime& runtime = Runtime::of(*this);
  const Space& space = runtime.space;
  Traffic traffic = space.locality.traffic();
  if (!runtime.topology.is_spread())
    traffic.copied({}, {}) = runtime.recorder.totals().copied_bytes;
  NumaStatistics statistics;
  for (std::size_t from = 0; from < runtime.topology.size(); ++from) {
    statistics.nodes.push_back(runtime.topology.kernel_id(static_cast<numa::Node>(from)));
    auto& row = statistics.copied_bytes.emplace_back();
    for (std::size_t to = 0; to < runtime.topology.size(); ++to)
      row.push_back(traffic.copied(static_cast<numa::Node>(from), static_cast<numa::Node>(to)));
  }
  statistics.scanned_objects = traffic.scanned;
  statistics.remote_objects = traffic.scanned_remotely;
  statistics.spilled_bytes = space.geometry.bytes_of(space.locality.spilled_regions());
  statistics.migrated_bytes = space.geometry.bytes_of(space.service.moved_frames());
  return statistics;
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

/// Traces the heap in a pause, and asks the kernel where each object's pages are.
Placement abi::placement(ThreadBlock& block) {
  const os::HostState host;
  ++block.calls;
  MutatorThread& thread = running_thread(block);
  Runtime& runtime = Runtime::of(thread);
  {
    const SafeScope safe(runtime.safepoints, thread);
    runtime.space.service.finish_moves();
  }
  PageSurvey survey(runtime.space);
  runtime.collector->observe(thread, "census", [&](Pause& pause) {
    pause.name_as("census");
    pause.phase("locate objects", [&] {
      Reachable reachable(runtime.space.geometry, runtime.collector->moving_heap());
      const auto count_for = [&](numa::Cpu cpu) {
        const int owner = runtime.topology.kernel_id(cpu);
        reachable.for_each_new([&](const Object& object) { survey.add(owner, object); });
      };
      const auto add = [&](auto root) { reachable.add(root); };
      for (const MutatorThread* each : runtime.safepoints.threads()) {
        std::ranges::for_each(each->locals(), add);
        runtime.roots.for_each_foreign(*each, add);
        count_for(each->cpu);
      }
      for (const auto& chunk : runtime.roots.chunks.all()) {
        chunk->for_each_root(add);
        count_for(chunk->cpu.load());
      }
      runtime.roots.embedded.for_each(add);
      count_for(thread.cpu);
    });
  });

  // Not in the pause, which must not call the host's allocator.
  Placement placement{{survey.shares.begin(), survey.shares.end()}};
  std::ranges::sort(placement.shares, {}, [](const Placement::Share& share) {
    return std::tuple(share.owner, share.node);
  });
  return placement;
}

void abi::place_large_on(ThreadBlock& block, std::optional<int> node) {
  MutatorThread& thread = running_thread(block);
  const numa::Topology& topology = Runtime::of(thread).topology;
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
