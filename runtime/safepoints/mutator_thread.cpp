#include "runtime/safepoints/mutator_thread.hpp"

#include "os/error.hpp"
#include "runtime/runtime.hpp"

namespace tessera::runtime {

MutatorThread::MutatorThread(Runtime* heap)
    : runtime(heap), locals_memory(locals_bytes + os::page_bytes, os::Access::read_write) {
  if (!os::protect(locals_guard(), os::Access::none)) {
    os::throw_error("tessera: guarding a thread's Locals (see vm.max_map_count)");
  }
  // A core dump that goes to a pipe spells out untouched pages, so it gets only the first Locals.
  constexpr std::size_t dumped = 256 * kib;
  os::advise(locals_memory.range(), os::Advice::no_huge_pages);
  os::advise(locals_memory.range().part(dumped, locals_bytes - dumped), os::Advice::no_dump);
  locals_top = static_cast<Word*>(locals_memory.range().data());
  flags = safe;
  if (heap != nullptr && heap->topology.tells_cpus_apart()) topology = &heap->topology;

  // No two records ever count the same, so a Ref that crosses threads or heaps is seen as stale.
  static constinit std::atomic<std::uint64_t> records{0};
  calls = ++records << 40;
  sample_point = SamplePoint(calls);
}

}  // namespace tessera::runtime
