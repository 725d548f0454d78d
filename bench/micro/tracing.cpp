// How fast workers copy and mark each workload's live set, and how that scales.
#include <benchmark/benchmark.h>

#include "bench/workloads/workloads.hpp"
#include "runtime/api/runtime.hpp"

namespace tessera::bench {
namespace {

/// Collects a workload that has been built with no collection, so the first one copies all of it.
class Tracing final : public Copy {
 public:
  explicit Tracing(Heap& heap) : heap_(heap) {}

  void run(Workload& workload, const Blocking& /*blocking*/) override {
    for (int step = 0; step < 100; ++step) workload.step(step);
    Mutator m(heap_);
    m.collect(Collection::young);
    for (int i = 0; i < markings; ++i) m.collect();
  }

  static constexpr int markings = 3;

 private:
  Heap& heap_;
};

/// With zero workers, one runs the code for a lone worker, which has no atomic operations.
void tracing(benchmark::State& state) {
  const Plan plan{.workload = static_cast<std::size_t>(state.range(0))};
  const auto workers = static_cast<std::size_t>(state.range(1));
  state.SetLabel(std::string(plan.spec().name));
  while (state.KeepRunning()) {
    Heap heap(Options{.collector = CollectorKind::parallel,
                      .heap = plan.tight_heap_bytes() * 5 / 4,
                      .young = plan.tight_heap_bytes() * 2 / 3,
                      .workers = std::max<std::size_t>(workers, 1),
                      .pretouch = true});
    if (workers == 1) runtime::Runtime::of(heap).gang.share_when_alone();
    const Heap::Subscription timing = heap.listen([&](const Event& event) {
      const double ms = Milliseconds(event.duration).count();
      if (event.name == "evacuate") state.counters["copy_ms"] += ms;
      if (event.name == "mark") state.counters["mark_ms"] += ms / Tracing::markings;
    });
    Tracing copy(heap);
    heap_ports.at(plan.workload)(copy, {.heap = heap, .live = 1, .on_one_thread = true});
  }
}
BENCHMARK(tracing)
    ->ArgsProduct({benchmark::CreateDenseRange(0, workloads.size() - 1, 1), {0, 1, 2}})
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tessera::bench
