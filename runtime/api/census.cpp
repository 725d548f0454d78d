// Counting the live objects by type, in one pause.
#include <algorithm>
#include <mutex>
#include <tuple>

#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/threads/roots/root_tasks.hpp"
#include "runtime/trace/verify/reachable.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

using Counts = os::Vector<TypeCount>;  ///< By type index.

void add_to(Counts& counts, std::size_t type, std::size_t objects, std::size_t bytes) {
  if (type >= counts.size()) counts.resize(type + 1);
  counts[type].objects += objects;
  counts[type].bytes += bytes;
}

/// For a heap that has just been compacted, and so holds nothing dead.
Counts count_all(Runtime& runtime) {
  const Space& space = runtime.space;
  os::Vector<RegionIndex> regions;
  space.for_each_region([&](RegionIndex at, const Region& /*region*/) { regions.push_back(at); });

  Counts total;
  std::mutex mutex;
  std::atomic<std::size_t> next{0};
  const std::size_t workers = runtime.gang.merited(rough_trace_time(space.used_bytes() / 4));
  runtime.gang.run(workers, [&](WorkerId /*worker*/) {
    Counts own;
    for (std::size_t taken = next++; taken < regions.size(); taken = next++) {
      const Interval objects = space.objects_of(regions[taken]);
      const Address from = space.address_of(objects.begin);
      for_each_object(from, from + objects.bytes(), [&](const Object& object) {
        const Header header = Header::of(object.address);
        if (!is_filler(header))
          add_to(own, static_cast<std::size_t>(header.type()), 1, object.bytes);
      });
    }
    const std::scoped_lock lock(mutex);
    for (std::size_t type = 0; type < own.size(); ++type) {
      add_to(total, type, own[type].objects, own[type].bytes);
    }
  });
  return total;
}

Counts count_reachable(Runtime& runtime) {
  Reachable reachable(runtime.space.geometry, runtime.collector->moving_heap());
  RootTasks(runtime.safepoints, runtime.roots).run_all([&](Word root) { reachable.add(root); });
  runtime.pinning.for_each_pointed_at(runtime.collector->moving_heap(),
                                      [&](Word root) { reachable.add(root); });
  Counts counts;
  reachable.for_each_new([&](const Object& object) {
    add_to(counts, static_cast<std::size_t>(Header::of(object.address).type()), 1, object.bytes);
  });
  return counts;
}

}  // namespace
}  // namespace tessera::runtime

std::vector<tessera::TypeCount> tessera::abi::census(ThreadBlock& block) {
  using namespace runtime;
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  Runtime& runtime = Runtime::of(thread);
  const TypeHold until_named;
  Counts counts;
  runtime.collector->observe(thread, "census", [&](Pause& pause) {
    const bool compacted = runtime.collector->compact(pause);
    if (!compacted) pause.name_as("census");
    pause.phase("count objects",
                [&] { counts = compacted ? count_all(runtime) : count_reachable(runtime); });
  });

  // Not in the pause, which must not call the host's allocator.
  std::vector<TypeCount> census;
  for (std::size_t type = 0; type < counts.size(); ++type) {
    const TypeCount& row = counts[type];
    if (row.objects != 0)
      census.push_back({lasting_name(type_table[type]), row.objects, row.bytes});
  }
  std::ranges::sort(census, [](const TypeCount& a, const TypeCount& b) {
    return std::tie(b.bytes, a.type) < std::tie(a.bytes, b.type);
  });
  return census;
}
