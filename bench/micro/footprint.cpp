// What a heap costs in memory beyond its objects.
#include <benchmark/benchmark.h>
#include <thread>

#include "bench/harness/resident.hpp"
#include "bench/workloads/tree.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

double mib(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

/// A default heap with one thread and one small tree, once its own threads have settled.
void idle_heap(benchmark::State& state) {
  while (state.KeepRunning()) {
    const std::size_t before = resident_bytes();
    Heap heap;
    Mutator m(heap);
    const Root<Tree> tree(m, Tree::build(m, 3));
    m.blocking([] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); });
    const std::size_t after = resident_bytes();
    state.counters["process_rss_mib"] = mib(after);
    state.counters["added_rss_mib"] = mib(after) - mib(before);
    // Memory that is committed but mapped in no view is held without being resident.
    state.counters["committed_mib"] = mib(heap.statistics().committed_bytes);
  }
}
BENCHMARK(idle_heap)->Iterations(1)->Unit(benchmark::kMillisecond);

/// The whole process's memory at the end of a workload's run in its tight heap.
void busy_heap(benchmark::State& state) {
  const Plan plan{.workload = static_cast<std::size_t>(state.range(0)), .scale = 0.5};
  state.SetLabel(std::string(plan.spec().name));
  while (state.KeepRunning()) {
    const bool has_peak = reset_peak_resident();
    Heap heap(Options{.heap = plan.tight_heap_bytes()});
    const auto sample = [&] {
      const Statistics statistics = heap.statistics();
      const double committed = mib(statistics.committed_bytes);
      state.counters["committed_mib"] = committed;
      state.counters["huge_percent"] = 100 * mib(statistics.huge_page_bytes) / committed;
      state.counters["metadata_percent"] = 100 * mib(statistics.metadata_bytes) / committed;
      state.counters["rss_per_committed"] = mib(resident_bytes()) / committed;
      if (has_peak) state.counters["peak_per_committed"] = mib(peak_resident_bytes()) / committed;
    };
    measure(plan, {.run_copy =
                       [&](Copy& copy) {
                         heap_ports.at(plan.workload)(copy, {heap, 1});
                       },
                   .timing_ends = sample});
  }
}
BENCHMARK(busy_heap)
    ->DenseRange(0, workloads.size() - 1)
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tessera::bench
