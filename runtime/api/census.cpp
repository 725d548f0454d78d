// Counting the live objects by type.
#include <algorithm>
#include <tuple>

#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "runtime/trace/walk/heap_walk.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

[[gnu::noinline]] std::vector<TypeCount> take_census(MutatorThread& thread) {
  const os::HostState host;
  Runtime& runtime = Runtime::of(thread);
  const SafeScope safe(runtime.safepoints, thread);
  const TypeHold until_named;
  os::Vector<TypeCount> counts;  // By type index.
  const auto walk = HeapWalk::make(runtime.parts, runtime.collector->moving_heap());
  runtime.collector->standstill.run(*walk, [&] {
    walk->for_each_object([&](const Object& object, Place /*place*/) {
      const auto type = static_cast<std::size_t>(Header::of(object.address).type());
      if (type >= counts.size()) counts.resize(type + 1);
      ++counts[type].objects;
      counts[type].bytes += object.bytes;
    });
  });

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

}  // namespace
}  // namespace tessera::runtime

std::vector<tessera::TypeCount> tessera::abi::census(ThreadBlock& block) {
  runtime::ThreadStack::wipe_dead_frames();
  return runtime::take_census(runtime::running_thread(block));
}
