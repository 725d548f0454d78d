// How long work on a 1 GiB array keeps a safepoint waiting, while another thread asks for them.
#include <benchmark/benchmark.h>
#include <algorithm>
#include <chrono>
#include <tessera/tessera.hpp>
#include <thread>
#include <vector>

namespace tessera::bench {
namespace {

constexpr std::size_t gibibyte_of_words = std::size_t{1} << 27;

template <class Work>
void time_safepoints(benchmark::State& state, Heap& heap, Mutator& m, Work work) {
  std::vector<double> waits;
  {
    const Heap::Subscription subscription = heap.listen([&](const Event& event) {
      if (event.kind != Event::Kind::pause) return;
      waits.push_back(std::chrono::duration<double, std::micro>(event.time_to_stop).count());
    });
    std::jthread asker([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        Mutator(heap).collect(Collection::young);
      }
    });
    for ([[maybe_unused]] auto iteration : state) work();
    m.blocking([&] { asker = {}; });
  }
  if (waits.empty()) return state.SkipWithError("no pause was seen");
  std::ranges::sort(waits);
  state.SetLabel(std::string(to_string(heap.options().collector)));
  state.counters["pauses"] = static_cast<double>(waits.size());
  state.counters["p99_us"] = waits[waits.size() * 99 / 100];
  state.counters["max_us"] = waits.back();
}

Options large_heap(const benchmark::State& state) {
  return {.collector = static_cast<CollectorKind>(state.range(0)), .heap = std::size_t{3} << 30};
}

void large_array_make(benchmark::State& state) {
  Heap heap(large_heap(state));
  Mutator m(heap);
  time_safepoints(state, heap, m, [&] { m.make_array<std::uint64_t>(gibibyte_of_words, 1); });
}
BENCHMARK(large_array_make)->DenseRange(0, 2)->Iterations(3)->Unit(benchmark::kMillisecond);

template <class Element>
void large_array_copy(benchmark::State& state) {
  Heap heap(large_heap(state));
  Mutator m(heap);
  const Ref<Array<Element>> array = m.make_array<Element>(gibibyte_of_words);
  time_safepoints(state, heap, m, [&] { m.copy(array, 0, array, 1, gibibyte_of_words - 1); });
}
BENCHMARK(large_array_copy<std::uint64_t>)
    ->DenseRange(0, 2)
    ->Iterations(3)
    ->Unit(benchmark::kMillisecond);
BENCHMARK(large_array_copy<Field<Any>>)
    ->DenseRange(0, 2)
    ->Iterations(2)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tessera::bench
