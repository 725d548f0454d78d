// Counting the live objects by type.
#include <algorithm>
#include <iterator>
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
  os::Vector<TypeCount> counts;  // By type index.
  const auto walk = HeapWalk::make(runtime.parts, runtime.collector->moving_heap());
  runtime.collector->standstill.run(*walk, [&] {
    walk->for_each_object([&](const Object& object, Place /*place*/) {
      const auto type = static_cast<std::size_t>(Header::of(object.address).type());
      if (type >= counts.size()) counts.resize(type + 1);
      // The type may be unloaded once the walk has ended.
      if (counts[type].objects++ == 0) counts[type].type = lasting_name(*object.type);
      counts[type].bytes += object.bytes;
    });
  });

  std::vector<TypeCount> census;
  std::ranges::copy_if(counts, std::back_inserter(census), &TypeCount::objects);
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
