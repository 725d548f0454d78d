#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>

#include "numa/topology.hpp"
#include "os/fatal.hpp"
#include "runtime/api/debugger.hpp"
#include "runtime/api/live_samples.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/api/traps.hpp"
#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/heap_watch.hpp"
#include "runtime/collectors/requests.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/telemetry/listeners.hpp"
#include "runtime/telemetry/phase_counters.hpp"
#include "runtime/telemetry/profile.hpp"
#include "runtime/telemetry/recorder.hpp"
#include "runtime/threads/allocation/allocator.hpp"
#include "runtime/threads/roots/root_table.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"
#include "runtime/trace/references/references.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"
#include "runtime/workers/gang.hpp"
#include "runtime/workers/suspension.hpp"
#include "tessera/heap.hpp"

namespace tessera::runtime {

/// One heap's shared parts, in the order in which they depend on each other.
class Runtime final : public os::Metadata, public HeapOwner, private Cleaner::Host {
 public:
  Runtime(const Options& requested, numa::Topology nodes);
  ~Runtime() {
    watch.stop();
    collector->stop();
  }

  static Runtime& of(const Heap& heap) {
    if (heap.runtime_->is_inherited) os::fatal(used_after_fork);
    return *heap.runtime_;
  }
  static Runtime& of(const MutatorThread& thread) { return static_cast<Runtime&>(*thread.heap); }

  [[nodiscard]] Statistics statistics() const;

  const std::uint64_t id;  ///< Never used again in this process.
  const pid_t process = ::getpid();
  bool is_inherited = false;  ///< This is a forked child's copy.
  Runtime* next = nullptr;    ///< In the process's list of heaps.
  DebuggerRecord debugger;
  const Options options;
  const numa::Topology topology;
  TypeSurveys types;
  PhaseCounters counters{events_named(options.counters)};
  Listeners listeners;
  Recorder recorder{options, counters, listeners};
  Profile profile;
  Space space{options, topology};
  RememberedSets remembered{space};
  RootTable roots;
  References references{options, space, recorder, *this};
  LiveSamples live_samples{references};
  Safepoints safepoints{this, recorder, space.barrier_masks(), options, topology};
  Pinning pinning{space, safepoints, options};
  Suspension suspension;
  Gang gang;
  Requests requests{parts, collector};
  Allocator allocator{options, space, safepoints, requests};
  const HeapParts parts;
  std::unique_ptr<Collector> collector;
  HeapWatch watch{*collector};
  std::mutex oom_snapshot_lock;
  bool has_tried_oom_snapshot = false;

 private:
  bool enter_for(const CleanupJob& finalizer,
                 os::FunctionRef<void(barriers::ThreadBlock&, Word)> run) override;
  void collect_thoroughly() override;
  void wind_up() override;
  void destroy() override { delete this; }
};

}  // namespace tessera::runtime
