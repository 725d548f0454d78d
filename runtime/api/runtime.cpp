#include "runtime/api/runtime.hpp"

#include "os/in_library.hpp"
#include "runtime/api/attachments.hpp"
#include "runtime/api/open_heaps.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/api/snapshot_barrier.hpp"
#include "runtime/collectors/concurrent/concurrent_collector.hpp"
#include "runtime/collectors/none/no_collector.hpp"
#include "runtime/collectors/parallel/parallel_collector.hpp"
#include "runtime/collectors/regional/regional_collector.hpp"
#include "runtime/objects/types.hpp"

namespace tessera::runtime {
namespace {

constinit std::atomic<std::uint64_t> runtimes{0};

std::unique_ptr<Collector> make_collector(const HeapParts& heap) {
  switch (heap.options.collector) {
    case CollectorKind::parallel:
      return std::make_unique<ParallelCollector>(heap);
    case CollectorKind::regional:
      return std::make_unique<RegionalCollector>(heap);
    case CollectorKind::concurrent:
      return std::make_unique<ConcurrentCollector>(heap);
    case CollectorKind::none:
      return std::make_unique<NoCollector>(heap);
  }
  __builtin_unreachable();
}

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
      gang("tessera-worker", topology, options.workers,
           requested.workers == 0 ? WorkerPool::Sizing::by_work : WorkerPool::Sizing::always_all),
      parts{{space, gang, safepoints, roots, pinning, references, remembered, types},
            options,
            recorder,
            suspension,
            allocator,
            is_in_any_heap},
      collector(make_collector(parts)) {
  register_fillers();
  gang.observe(recorder.pause_observer());

  if (options.pretouch) space.pretouch();
}

Statistics Runtime::statistics() const {
  const os::InLibrary inside;
  Statistics statistics = recorder.totals();
  statistics.dropped_events = listeners.dropped_events();
  statistics.allocated_bytes = allocator.allocated_bytes();
  statistics.used_bytes = parts.usage().used;
  statistics.committed_bytes = space.committed_bytes();
  statistics.huge_page_bytes = space.geometry.bytes_of(space.frames.huge());
  statistics.max_bytes = options.heap;
  statistics.metadata_bytes = space.side_table_bytes() + os::metadata_bytes();
  statistics.remembered_bytes = remembered.bytes() + space.card_table_bytes();
  statistics.native_bytes = references.native.bytes();
  statistics.pending_cleanups = references.cleaner.pending();
  statistics.threads = safepoints.attached();
  statistics.dropped_lines = recorder.dropped_lines();
  statistics.counters = counters.totals();
  return statistics;
}

bool Runtime::enter_for(const CleanupJob& finalizer,
                        os::FunctionRef<void(barriers::ThreadBlock&, Word)> run) {
  abi::Entry entry{};
  try {
    entry = enter(*this, abi::Stay::until_left, finalizer.cleanup->polls_page);
  } catch (const std::exception&) {
    return false;
  }
  MutatorThread& thread = MutatorThread::of(*entry.block);
  const Word object = references.take_finalized(thread, *finalizer.finalizer);
  keep_for_snapshot(thread, object);
  run(thread, object);
  abi::leave(entry);
  return true;
}

void Runtime::collect_thoroughly() {
  const OwnThread own(safepoints);
  collector->collect(own.thread, Effort::thorough, "explicit");
}

void Runtime::wind_up() {
  watch.stop();
  close_to_threads(*this);
  collector->stop();
  space.service.stop();
  types.withdraw();  // The cleanups that are left read no header.
  unload_types();
  references.cleaner.run_all(references.table, [&](Word value) {
    const MovingHeap* const moving = collector->moving_heap();
    const Address object(moving != nullptr ? moving->locate(value) : value);
    // The plain view is the one that is sure to be mapped, whatever was being moved.
    return space.geometry.address(space.geometry.offset(object), Colour::plain);
  });
  if (!roots.empty()) os::fatal("a Heap was destroyed before one of its Roots or Pins");
  if (references.native.bytes() != 0) os::fatal("a Heap was destroyed before its NativeMemory");
  if (listeners.has_listeners()) {
    os::fatal("a Heap was destroyed before one of its Subscriptions");
  }
}

}  // namespace tessera::runtime
