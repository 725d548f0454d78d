#include "runtime/runtime.hpp"

#include "runtime/objects/types.hpp"
#include "runtime/options/resolve.hpp"

namespace tessera::runtime {
namespace {

constinit std::atomic<std::uint64_t> runtimes{0};

/// A process that was started under `numactl --interleave` has asked for that.
Options under_inherited_policy(Options options, const numa::Machine& machine) {
  if (options.numa == NumaPolicy::local &&
      machine.inherited == numa::Machine::Inherited::interleave)
    options.numa = NumaPolicy::interleave;
  return options;
}

}  // namespace

Runtime::Runtime(const Options& requested, numa::Topology nodes)
    : id(++runtimes),
      options(
          under_inherited_policy(resolve(requested, os::available_resources()), nodes.machine())),
      topology(options.numa == NumaPolicy::off ? nodes.as_one() : std::move(nodes)),
      space(options, topology),
      remembered(space),
      recorder(*this),
      safepoints(this, space.barrier_masks(), options),
      gang("tessera-worker", topology, options.workers,
           requested.workers == 0 ? WorkerPool::Sizing::by_work : WorkerPool::Sizing::always_all),
      allocator(*this),
      requests(*this),
      collector(make_collector(*this)) {
  register_fillers();
  gang.observe(recorder.pause_observer());
  if (recorder.is_on()) safepoints.note_arrivals();
  if (options.pretouch) space.pretouch();
}

Statistics Runtime::statistics() const {
  Statistics statistics = telemetry.totals();
  statistics.allocated_bytes = allocator.allocated_bytes();
  statistics.used_bytes = space.less_trimmed(space.frames.used());
  statistics.committed_bytes = space.committed_bytes();
  statistics.huge_page_bytes = space.geometry.bytes_of(space.frames.huge());
  statistics.max_bytes = options.heap;
  statistics.metadata_bytes = space.side_table_bytes() + os::metadata_bytes();
  statistics.remembered_bytes = remembered.bytes() + space.card_table_bytes();
  statistics.native_bytes = references.native.bytes();
  statistics.pending_cleanups = references.cleaner.pending();
  statistics.threads = safepoints.attached();
  statistics.dropped_lines = recorder.dropped_lines();
  statistics.counters = ledger.totals();
  return statistics;
}

}  // namespace tessera::runtime
