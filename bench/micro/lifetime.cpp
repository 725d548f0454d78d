// The time to start a heap, and to get into and out of one.
#include <benchmark/benchmark.h>
#include <chrono>
#include <tessera/tessera.hpp>

#include "bench/workloads/tree.hpp"

namespace tessera::bench {
namespace {

/// From nothing to the first object. Destroying the heap is not counted.
void start_heap(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  while (state.KeepRunning()) {
    const Clock::time_point start = Clock::now();
    Heap heap;
    Mutator m(heap);
    benchmark::DoNotOptimize(Tree::build(m, 0));
    state.SetIterationTime(std::chrono::duration<double>(Clock::now() - start).count());
  }
}
BENCHMARK(start_heap)->UseManualTime()->Iterations(100)->Unit(benchmark::kMillisecond);

void reenter_heap(benchmark::State& state) {
  Heap heap;
  { const Heap::Enter attach(heap); }
  for ([[maybe_unused]] auto iteration : state) const Heap::Enter scope(heap);
}
BENCHMARK(reenter_heap);

void attach_and_detach(benchmark::State& state) {
  Heap heap;
  for ([[maybe_unused]] auto iteration : state) const Mutator m(heap);
}
BENCHMARK(attach_and_detach);

void block_and_resume(benchmark::State& state) {
  Heap heap;
  Mutator m(heap);
  for ([[maybe_unused]] auto iteration : state) m.blocking([] {});
}
BENCHMARK(block_and_resume);

}  // namespace
}  // namespace tessera::bench
