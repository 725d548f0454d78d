// Pauses and memory with far more threads than cores.
#include <benchmark/benchmark.h>
#include <algorithm>
#include <latch>
#include <thread>
#include <vector>

#include "bench/harness/measure.hpp"
#include "bench/workloads/tree.hpp"

namespace tessera::bench {
namespace {

using namespace std::chrono_literals;

constexpr double mebibyte = 1 << 20;

/// Reports the pauses of `heap` during `run`, and the most that it had committed in one.
template <class Run>
void watch_pauses(benchmark::State& state, Heap& heap, Run run) {
  std::vector<std::chrono::nanoseconds> pauses;
  std::size_t committed = 0;
  {
    const Heap::Subscription subscription = heap.listen([&](const Event& event) {
      if (event.kind != Event::Kind::pause) return;
      pauses.push_back(event.duration);
      committed = std::max(committed, event.committed);
    });
    run();
  }
  std::ranges::sort(pauses);
  state.SetLabel(std::string(to_string(heap.options().collector)));
  state.counters["pauses"] = static_cast<double>(pauses.size());
  state.counters["pause_p50_ms"] = Milliseconds(percentile(pauses, 500)).count();
  state.counters["pause_p99_ms"] = Milliseconds(percentile(pauses, 990)).count();
  state.counters["pause_max_ms"] = Milliseconds(percentile(pauses, 1000)).count();
  state.counters["committed_mib"] = static_cast<double>(committed) / mebibyte;
}

/// Each wakes about once a second to replace the little that it holds, while one more makes
/// garbage.
void idle_threads(benchmark::State& state) {
  Heap heap({.collector = static_cast<CollectorKind>(state.range(1))});
  std::latch started(state.range(0));
  std::vector<std::jthread> threads;
  for (std::int64_t i = 0; i < state.range(0); ++i) {
    threads.emplace_back([&, i](const std::stop_token& stop) {
      Mutator m(heap);
      started.count_down();
      while (!stop.stop_requested()) {
        Ref<Tree> held = m.make<Tree>();
        m.blocking([&] { std::this_thread::sleep_for(500ms + i * 1000ms / state.range(0)); });
        benchmark::DoNotOptimize(held);
      }
    });
  }
  started.wait();
  watch_pauses(state, heap, [&] {
    Mutator m(heap);
    while (state.KeepRunning()) benchmark::DoNotOptimize(m.make<Tree>());
  });
  for (std::jthread& thread : threads) thread.request_stop();
}
BENCHMARK(idle_threads)
    ->ArgNames({"threads", "collector"})
    ->ArgsProduct({{1000}, {0, 1, 2}})
    ->Iterations(100'000'000);

/// Each makes nothing but garbage.
void busy_threads(benchmark::State& state) {
  Heap heap({.collector = static_cast<CollectorKind>(state.range(1))});
  watch_pauses(state, heap, [&] {
    while (state.KeepRunning()) {
      std::vector<std::jthread> threads(static_cast<std::size_t>(state.range(0)));
      for (std::jthread& thread : threads) {
        thread = std::jthread([&] {
          Mutator m(heap);
          for (int made = 0; made < 1'000'000; ++made) benchmark::DoNotOptimize(m.make<Tree>());
        });
      }
    }
  });
}
BENCHMARK(busy_threads)
    ->ArgNames({"threads", "collector"})
    ->ArgsProduct({{200}, {0, 1, 2}})
    ->Iterations(1)
    ->UseRealTime();

}  // namespace
}  // namespace tessera::bench
