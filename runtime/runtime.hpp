#pragma once

#include <unistd.h>

#include <memory>

#include "numa/topology.hpp"
#include "os/fatal.hpp"
#include "runtime/allocation/allocator.hpp"
#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/requests.hpp"
#include "runtime/compiled/frames.hpp"
#include "runtime/heap/space.hpp"
#include "runtime/pressure/heap_watch.hpp"
#include "runtime/references/references.hpp"
#include "runtime/remembered/remembered_sets.hpp"
#include "runtime/roots/root_table.hpp"
#include "runtime/safepoints/safepoints.hpp"
#include "runtime/safepoints/traps.hpp"
#include "runtime/telemetry/ledger.hpp"
#include "runtime/telemetry/profile.hpp"
#include "runtime/telemetry/recorder.hpp"
#include "runtime/telemetry/telemetry.hpp"
#include "runtime/workers/gang.hpp"
#include "runtime/workers/suspension.hpp"
#include "tessera/heap.hpp"

namespace tessera::runtime {

/// One heap's shared parts, in the order in which they depend on each other.
class Runtime : public os::Metadata {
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

  [[nodiscard]] Statistics statistics() const;

  const std::uint64_t id;  ///< Never used again in this process.
  const pid_t process = ::getpid();
  bool is_inherited = false;  ///< This is a forked child's copy.
  Runtime* next = nullptr;    ///< In the process's list of heaps.
  const Options options;
  const numa::Topology topology;
  Ledger ledger{options.counters};
  Telemetry telemetry;
  Space space;
  RememberedSets remembered;
  RootTable roots;
  CodeRegistry code;
  References references{*this};
  Recorder recorder;
  Profile profile;
  Safepoints safepoints;
  Suspension suspension;
  Gang gang;
  Allocator allocator;
  Requests requests;
  std::unique_ptr<Collector> collector;
  HeapWatch watch{*this};
};

}  // namespace tessera::runtime
