// The exact instruction counts of the inline paths, found by single-stepping loops of them.
#include <benchmark/benchmark.h>
#include <x86intrin.h>
#include <algorithm>
#include <atomic>
#include <csignal>
#include <limits>
#include <tessera/tessera.hpp>

namespace tessera::bench {
namespace {

using Loop = void (*)(Mutator&, std::int64_t);

std::atomic<std::int64_t> traps;

/// With the trap flag set, the processor raises SIGTRAP after every instruction.
[[gnu::noinline]] std::int64_t instructions_of(Loop loop, Mutator& m, std::int64_t iterations) {
  constexpr std::uint64_t trap_flag = 0x100;
  traps = 0;
  __writeeflags(__readeflags() | trap_flag);
  loop(m, iterations);
  __writeeflags(__readeflags() & ~trap_flag);
  return traps;
}

/// The least of several tries, since one may have had to refill the allocation buffer.
std::int64_t fast_path_instructions_of(Loop loop, Mutator& m, std::int64_t iterations) {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (int i = 0; i < 8; ++i) least = std::min(least, instructions_of(loop, m, iterations));
  return least;
}

/// Loops of two lengths differ by their extra iterations alone.
double instructions_per_iteration(Loop loop, Mutator& m) {
  constexpr std::int64_t length = 8;
  loop(m, 1);  // Registers types, which is not a thing to step through.
  const auto previous = std::signal(SIGTRAP, [](int) { ++traps; });
  const std::int64_t extra =
      fast_path_instructions_of(loop, m, 2 * length) - fast_path_instructions_of(loop, m, length);
  std::signal(SIGTRAP, previous);
  return static_cast<double>(extra) / length;
}

template <class Operation>
[[gnu::noinline]] void repeat(Mutator& m, std::int64_t iterations) {
  for (; iterations != 0; --iterations) {
    Operation::run(m);
    asm volatile("" : "+r"(iterations));  // Keeps every loop's own instructions the same.
  }
}

struct Nothing {
  static void run(Mutator& /*m*/) {}
};

struct Poll {
  static void run(Mutator& m) { m.poll(); }
};

/// Takes the space and writes the header, and no more.
struct Allocate {
  struct Blank {
    Blank() {}  // NOLINT(modernize-use-equals-default): that would store a zero
    std::int64_t word;
  };
  static void run(Mutator& m) { benchmark::DoNotOptimize(m.make<Blank>()); }
};

/// Also initialises two fields.
struct MakePair {
  struct Pair {
    Field<Pair> first;
    Field<Pair> second;
    static constexpr auto fields = tessera::fields<Pair>(&Pair::first, &Pair::second);
  };
  static void run(Mutator& m) { benchmark::DoNotOptimize(m.make<Pair>(nullptr, nullptr)); }
};

/// The time includes the collections that the operation causes; the count does not.
template <class Operation>
void inline_path(benchmark::State& state) {
  constexpr std::int64_t batch = 10'000;
  Heap heap;
  Mutator m(heap);
  state.counters["instructions"] = instructions_per_iteration(repeat<Operation>, m) -
                                   instructions_per_iteration(repeat<Nothing>, m);
  while (state.KeepRunningBatch(batch)) repeat<Operation>(m, batch);
}
BENCHMARK(inline_path<Poll>)->Name("inline_path/poll");
BENCHMARK(inline_path<Allocate>)->Name("inline_path/allocate");
BENCHMARK(inline_path<MakePair>)->Name("inline_path/make_pair");

}  // namespace
}  // namespace tessera::bench
