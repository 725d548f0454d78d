#include "runtime/collectors/collector.hpp"

#include "runtime/collectors/concurrent/concurrent_collector.hpp"
#include "runtime/collectors/parallel/parallel_collector.hpp"
#include "runtime/collectors/regional/regional_collector.hpp"
#include "runtime/runtime.hpp"

namespace tessera::runtime {
namespace {

/// Lets the program fill the heap: the baseline for measuring the others.
class NoCollector final : public Collector {
 public:
  explicit NoCollector(Runtime& runtime) : Collector(runtime) {
    runtime.allocator.lift_budget();
    runtime.space.service.expect(runtime.space.geometry.frames);
  }

  bool make_room(MutatorThread& /*thread*/, std::size_t /*regions*/, os::FunctionRef<bool()> take,
                 Merging /*merging*/) override {
    return take();
  }
  void collect(MutatorThread& /*thread*/, Effort /*effort*/, std::string_view /*cause*/) override {}
  void start_collection(MutatorThread& /*thread*/, Generation /*generation*/,
                        std::string_view /*cause*/) override {}
};

}  // namespace

void Collector::observe(MutatorThread& thread, std::string_view cause,
                        os::FunctionRef<void(Pause&)> look) {
  const SafeScope safe(runtime_.safepoints, thread);
  Pause::run(runtime_, runtime_.safepoints.take_turn(), cause, look);
}

std::unique_ptr<Collector> make_collector(Runtime& runtime) {
  switch (runtime.options.collector) {
    case CollectorKind::parallel:
      return std::make_unique<ParallelCollector>(runtime);
    case CollectorKind::regional:
      return std::make_unique<RegionalCollector>(runtime);
    case CollectorKind::concurrent:
      return std::make_unique<ConcurrentCollector>(runtime);
    case CollectorKind::none:
      return std::make_unique<NoCollector>(runtime);
  }
  __builtin_unreachable();
}

}  // namespace tessera::runtime
