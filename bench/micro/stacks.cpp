// How the concurrent collector's pauses depend on the stacks that they scan.
#include <pthread.h>

#include <benchmark/benchmark.h>
#include <algorithm>
#include <array>
#include <latch>
#include <vector>

#include "bench/harness/measure.hpp"
#include "bench/workloads/tree.hpp"

namespace tessera::bench {
namespace {

struct Sleepers {
  Heap& heap;
  std::size_t frames;
  std::size_t frames_per_object;
  std::latch asleep;
  std::latch woken{1};
};

/// A frame takes about 64 bytes. Its object is in a Local, so that precise stacks hold as many.
[[gnu::noinline]] void descend(Mutator& m, Sleepers& all, std::size_t frames) {
  if (frames == 0) {
    return m.blocking([&] {
      all.asleep.count_down();
      all.woken.wait();
    });
  }
  std::array<Ref<Tree>, 2> variables{};
  if (frames % all.frames_per_object == 0) {
    const Local held(m, variables[0] = m.make<Tree>());
    benchmark::DoNotOptimize(variables);
    descend(m, all, frames - 1);
  } else {
    descend(m, all, frames - 1);
  }
  benchmark::DoNotOptimize(variables);
}

void pauses_with_stacks(benchmark::State& state) {
  const auto count = static_cast<std::size_t>(state.range(0));
  const auto frames = static_cast<std::size_t>(state.range(1));
  Heap heap(Options::parse(state.range(3) != 0 ? "stacks=scanned" : "stacks=precise",
                           Options::parse("collector=concurrent,heap=256M,pretouch=on")));
  Sleepers all{heap, frames, static_cast<std::size_t>(state.range(2)), std::latch(state.range(0))};
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, (1 << 20) + 128 * frames);
  std::vector<pthread_t> threads(count);
  for (pthread_t& thread : threads) {
    const auto sleep = [](void* sleepers) -> void* {
      Sleepers& shared = *static_cast<Sleepers*>(sleepers);
      Mutator own(shared.heap);
      descend(own, shared, shared.frames);
      return nullptr;
    };
    if (::pthread_create(&thread, &attributes, sleep, &all) != 0) std::abort();
  }
  all.asleep.wait();

  std::vector<std::chrono::nanoseconds> pauses;
  {
    const Heap::Subscription subscription = heap.listen([&](const Event& event) {
      if (event.kind == Event::Kind::pause) pauses.push_back(event.duration);
    });
    Mutator m(heap);
    while (state.KeepRunning()) benchmark::DoNotOptimize(m.make_array<char>(1000));
  }
  all.woken.count_down();
  for (const pthread_t thread : threads) ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);

  std::ranges::sort(pauses);
  state.counters["pauses"] = static_cast<double>(pauses.size());
  state.counters["pause_p90_ms"] = Milliseconds(percentile(pauses, 900)).count();
  state.counters["pause_max_ms"] = Milliseconds(percentile(pauses, 1000)).count();
}
BENCHMARK(pauses_with_stacks)
    ->ArgNames({"threads", "frames", "frames_per_object", "scanned"})
    ->ArgsProduct({{100}, {1000}, {1, 100}, {0, 1}})
    ->ArgsProduct({{1}, {1 << 20}, {1000}, {0, 1}})
    ->Iterations(3'000'000);

}  // namespace
}  // namespace tessera::bench
