#include "runtime/threads/mutator/mutator_thread.hpp"

#include "os/error.hpp"
#include "os/valgrind.hpp"

namespace tessera::runtime {
namespace {

/// Few programs have more Locals than fit in this, and a core dump holds no others.
constexpr std::size_t first_locals_bytes = mib;

os::Range later_locals(const os::Mapping& locals) {
  return locals.range().part(first_locals_bytes, MutatorThread::locals_bytes - first_locals_bytes);
}

}  // namespace

MutatorThread::MutatorThread(HeapOwner* owner_of_heap, const numa::Topology& nodes)
    : heap(owner_of_heap), locals_memory(locals_bytes + os::page_bytes, os::Access::none) {
  os::advise(locals_memory.range(), os::Advice::no_huge_pages);
  if (!os::protect(locals_memory.range().part(0, first_locals_bytes), os::Access::read_write) ||
      (os::is_under_valgrind() && !open_all_locals())) {
    os::throw_error("tessera: mapping a thread's Locals (see ulimit -d and vm.max_map_count)");
  }
  locals_top = static_cast<Word*>(locals_memory.range().data());
  flags = safe;
  if (nodes.tells_cpus_apart()) topology = &nodes;

  // No two records ever count the same, so a Ref that crosses threads or heaps is seen as stale.
  static constinit std::atomic<std::uint64_t> records{0};
  calls = ++records << calls_bits;
  sample_point = SamplePoint(calls);
}

bool MutatorThread::open_all_locals() noexcept {
  if (has_all_locals) return true;
  const os::Range later = later_locals(locals_memory);
  os::lock_on_touch(later);
  os::advise(later, os::Advice::no_dump);  // One that goes to a pipe spells out untouched pages.
  return has_all_locals = os::protect(later, os::Access::read_write);
}

}  // namespace tessera::runtime
