#include "runtime/threads/mutator/mutator_thread.hpp"

#include <algorithm>

#include "os/error.hpp"
#include "os/valgrind.hpp"
#include "tessera/barriers/plain_loads.h"

namespace tessera::runtime {
namespace {

/// Few programs have more Locals than fit in this, and a core dump holds no others.
constexpr std::size_t first_locals_bytes = mib;

os::Range later_locals(const os::Mapping& locals) {
  return locals.range().part(first_locals_bytes, MutatorThread::locals_bytes - first_locals_bytes);
}

/// Unless the collector is marking, tracking regions or holding objects still, only a young value
/// needs a store barrier.
Word ignored_by(const barriers::BarrierMasks& masks) {
  const bool watches_young =
      masks.watched == barriers::BarrierMasks().watched || (masks.watched & masks.remembered) != 0;
  if (masks.snapshot != 0 || masks.tracked != 0 || watches_young) return 0;
  return masks.watched | barriers::immediate_mask;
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

void MutatorThread::install_context() {
  barriers::tessera_context_v1 = {masks, this, ignored_by(masks)};
  tessera_plain_loads_v1 = loads_plainly;
  tripwire.lift();
  overwritten.allow_quick(false);
}

void MutatorThread::clear_context() {
  barriers::tessera_context_v1 = {};
  tessera_plain_loads_v1 = false;
}

void MutatorThread::divert_inline_code() {
  barriers::BarrierMasks& tested = barriers::tessera_context_v1.masks;
  tested.bad = tested.watched = tested.diverted = ~Word{0};
  barriers::tessera_context_v1.ignored = 0;
  set_limit(0);
}

os::Range MutatorThread::possible_locals() const {
  const os::Range open =
      locals_memory.range().part(0, has_all_locals ? locals_bytes : first_locals_bytes);
  const auto is_unused = [&](std::size_t at) {
    const std::span page(static_cast<const Word*>(open.part(at, 0).data()),
                         os::page_bytes / word_bytes);
    return std::ranges::all_of(page, [](Word word) { return word == 0; });
  };
  std::size_t bytes = round_up(reinterpret_cast<Word>(locals_top) + 1 - open.begin, os::page_bytes);
  while (bytes < open.bytes && !is_unused(bytes)) bytes += os::page_bytes;
  return open.part(0, std::min(bytes, open.bytes));
}

bool MutatorThread::open_all_locals() noexcept {
  if (has_all_locals) return true;
  const os::Range later = later_locals(locals_memory);
  os::lock_on_touch(later);
  os::advise(later, os::Advice::no_dump);  // One that goes to a pipe spells out untouched pages.
  return has_all_locals = os::protect(later, os::Access::read_write);
}

}  // namespace tessera::runtime
