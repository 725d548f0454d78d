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
  explicit NoCollector(Runtime& runtime) {
    runtime.allocator.set_budget(runtime.space.geometry.frames);
    runtime.space.service.expect(runtime.space.geometry.frames);
  }

  [[nodiscard]] bool collects() const override { return false; }
  [[nodiscard]] std::size_t copy_reserve() const override { return 0; }
  void collect(Pause& /*pause*/, Effort /*effort*/, std::size_t /*wanted_regions*/) override {}
};

}  // namespace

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
