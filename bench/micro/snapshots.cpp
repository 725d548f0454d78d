// What a census and a snapshot of a 1 GB heap cost a thread that goes on working.
#include <benchmark/benchmark.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <random>
#include <tessera/tessera.hpp>

#include "bench/harness/measure.hpp"

namespace tessera::bench {
namespace {

/// 64 bytes with its header.
struct Record {
  Field<Record> next;
  std::array<long, 6> values{};
  static constexpr auto fields = tessera::fields<Record>(&Record::next);
};

/// The arguments are the collector, and whether to take a snapshot or a census.
void beside_a_walk(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t lists = 2'000'000;
  constexpr std::size_t length = 8;
  Heap heap(
      {.collector = static_cast<CollectorKind>(state.range(0)), .heap = std::size_t{3} << 30});
  Mutator m(heap);
  const Root<Array<Field<Record>>> all(m, m.make_array<Field<Record>>(lists));
  for (std::size_t i = 0; i < lists * length; ++i)
    all[i / length] = m.make<Record>(all[i / length]);
  m.collect();

  // Each step makes some garbage, and one in 16 replaces a live record.
  std::minstd_rand random;
  std::size_t steps = 0;
  const auto work_until = [&](auto is_over) {
    Clock::duration longest{};
    for (auto last = Clock::now(); !is_over(); ++steps) {
      benchmark::DoNotOptimize(m.make_array<char>(100));
      Field<Record>& list = all[random() % lists];
      if (steps % 16 == 0) list = m.make<Record>(list->next);
      const auto now = Clock::now();
      longest = std::max(longest, now - std::exchange(last, now));
    }
    return Milliseconds(longest).count();
  };
  const auto work_for_seconds = [&] {
    return work_until(
        [end = Clock::now() + std::chrono::seconds(2)] { return Clock::now() > end; });
  };
  const auto path =
      std::filesystem::temp_directory_path() / ("tessera-micro-" + std::to_string(::getpid()));
  // The collector has seen nothing die so far.
  const std::uint64_t warm = heap.statistics().young_collections + 3;
  work_until([&] { return steps % 4096 == 0 && heap.statistics().young_collections >= warm; });
  steps = 0;
  state.counters["worst_step_before_ms"] = work_for_seconds();
  state.counters["steps_per_s_before"] = static_cast<double>(std::exchange(steps, 0)) / 2;
  std::array<double, 2> longest_pauses{};  // Of the walk's own, and of the collections meanwhile.
  Heap::Subscription subscription = heap.listen([&](const Event& event) {
    double& longest = longest_pauses[event.cause == "census" ? 0 : 1];
    if (event.kind == Event::Kind::pause)
      longest = std::max(longest, Milliseconds(event.duration).count());
  });
  while (state.KeepRunning()) {
    std::atomic<bool> is_done{false};
    auto walk = std::async(std::launch::async, [&] {
      const std::unique_ptr<std::atomic<bool>, void (*)(std::atomic<bool>*)> ending(
          &is_done, [](auto* done) { *done = true; });
      Mutator own(heap);
      if (state.range(1) != 0) return own.write_snapshot(path.string());
      benchmark::DoNotOptimize(own.census());
    });
    state.counters["worst_step_ms"] = work_until([&] { return is_done.load(); });
    m.blocking([&] { walk.get(); });
  }
  state.counters["steps"] =
      benchmark::Counter(static_cast<double>(steps), benchmark::Counter::kIsRate);
  state.counters["worst_step_after_ms"] = work_for_seconds();
  m.blocking([&] { subscription = {}; });
  state.counters["own_pause_ms"] = longest_pauses[0];
  state.counters["other_pause_ms"] = longest_pauses[1];
  if (state.range(1) != 0)
    state.counters["file_bytes"] = static_cast<double>(std::filesystem::file_size(path));
  std::filesystem::remove(path);
  state.SetLabel(std::string(to_string(heap.options().collector)) +
                 (state.range(1) != 0 ? " snapshot" : " census"));
}
BENCHMARK(beside_a_walk)
    ->ArgsProduct({{0, 1, 2}, {0, 1}})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tessera::bench
