// Whether the concurrent collector's pauses depend on the number of Roots.
#include <benchmark/benchmark.h>
#include <algorithm>
#include <vector>

#include "bench/harness/measure.hpp"
#include "bench/workloads/tree.hpp"

namespace tessera::bench {
namespace {

void pauses_with_roots(benchmark::State& state) {
  Heap heap(Options::parse("collector=concurrent,heap=256M,pretouch=on"));
  Mutator m(heap);
  std::vector<Root<Tree>> roots;
  roots.reserve(static_cast<std::size_t>(state.range(0)));
  for (std::int64_t i = 0; i < state.range(0); ++i) roots.emplace_back(m, Tree::build(m, 0));

  std::vector<std::chrono::nanoseconds> pauses;
  Heap::Subscription subscription = heap.listen([&](const Event& event) {
    if (event.kind == Event::Kind::pause) pauses.push_back(event.duration);
  });
  for (std::size_t step = 0; state.KeepRunning(); ++step) {
    benchmark::DoNotOptimize(Tree::build(m, 10));
    roots[step * 7919 % roots.size()] = Tree::build(m, 0);
  }
  m.blocking([&] { subscription = {}; });
  std::ranges::sort(pauses);
  state.counters["pauses"] = static_cast<double>(pauses.size());
  state.counters["pause_p99_ms"] = Milliseconds(percentile(pauses, 990)).count();
}
BENCHMARK(pauses_with_roots)
    ->Arg(1)
    ->Arg(1'000'000)
    ->Iterations(200'000)
    ->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace tessera::bench
