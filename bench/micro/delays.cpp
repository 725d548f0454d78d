// Whether the time that a heap says it took agrees with a clock outside it.
#include <benchmark/benchmark.h>
#include <thread>

#include "bench/harness/measure.hpp"
#include "bench/workloads/tree.hpp"

namespace tessera::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A burst of allocation after an idle spell, in which free memory has gone back to the kernel. The
/// outside clock adds up the gaps in the loop. It cannot see barriers, which are far too short.
void burst_after_idling(benchmark::State& state) {
  constexpr std::size_t kept = 4'000'000;
  constexpr std::size_t steps_per_look = 64;  // They take about a microsecond.
  constexpr Clock::duration least_gap = 20us;
  Heap heap({.collector = static_cast<CollectorKind>(state.range(0)), .uncommit_delay = 200ms});
  Mutator m(heap);
  const auto ring = m.make_array<Field<Tree>>(kept);
  for (std::size_t i = 0; i < kept; ++i) ring[i] = m.make<Tree>();
  m.blocking([] { std::this_thread::sleep_for(500ms); });

  const auto told = [&] {
    const Statistics now = heap.statistics();
    return now.pause_total + now.paced - now.delays.barriers;
  };
  const auto told_before = told();
  Clock::duration gaps{};
  Clock::time_point last = Clock::now();
  for (std::size_t step = 0; state.KeepRunning(); ++step) {
    ring[step % kept] = m.make<Tree>();
    if (step % steps_per_look != 0) continue;
    const Clock::duration gap = Clock::now() - last;
    if (gap >= least_gap) gaps += gap;
    last += gap;
  }
  state.SetLabel(std::string(to_string(heap.options().collector)));
  state.counters["gaps_ms"] = Milliseconds(gaps).count();
  state.counters["reported_ms"] = Milliseconds(told() - told_before).count();
}
BENCHMARK(burst_after_idling)->ArgName("collector")->DenseRange(0, 2)->Iterations(30'000'000);

}  // namespace
}  // namespace tessera::bench
