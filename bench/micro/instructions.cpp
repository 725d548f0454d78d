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

using Loop = void (*)(Heap&, Mutator&, std::int64_t);

std::atomic<std::int64_t> traps;

/// With the trap flag set, the processor raises SIGTRAP after every instruction.
[[gnu::noinline]] std::int64_t instructions_of(Loop loop, Heap& heap, Mutator& m,
                                               std::int64_t iterations) {
  constexpr std::uint64_t trap_flag = 0x100;
  traps = 0;
  __writeeflags(__readeflags() | trap_flag);
  loop(heap, m, iterations);
  __writeeflags(__readeflags() & ~trap_flag);
  return traps;
}

/// The least of several tries, since one may have had to refill the allocation buffer.
std::int64_t fast_path_instructions_of(Loop loop, Heap& heap, Mutator& m, std::int64_t iterations) {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (int i = 0; i < 8; ++i) least = std::min(least, instructions_of(loop, heap, m, iterations));
  return least;
}

/// Loops of two lengths differ by their extra iterations alone.
double instructions_per_iteration(Loop loop, Heap& heap, Mutator& m) {
  constexpr std::int64_t length = 8;
  loop(heap, m, 1);  // Registers types, which is not a thing to step through.
  const auto previous = std::signal(SIGTRAP, [](int) { ++traps; });
  const std::int64_t extra = fast_path_instructions_of(loop, heap, m, 2 * length) -
                             fast_path_instructions_of(loop, heap, m, length);
  std::signal(SIGTRAP, previous);
  return static_cast<double>(extra) / length;
}

template <class Operation>
[[gnu::always_inline]] inline void repeat(Mutator& m, std::int64_t iterations) {
  for (; iterations != 0; --iterations) {
    Operation::run(m);
    asm volatile("");  // Keeps an empty loop from being removed.
  }
}

/// Through a reference, each operation first loads the thread block's address from the Mutator.
template <class Operation>
[[gnu::noinline]] void by_reference(Heap& /*heap*/, Mutator& m, std::int64_t iterations) {
  repeat<Operation>(m, iterations);
}

/// A function's own Mutator stays in a register.
template <class Operation>
[[gnu::noinline]] void in_register(Heap& heap, Mutator& /*m*/, std::int64_t iterations) {
  Mutator own(heap);
  repeat<Operation>(own, iterations);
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
template <Loop loop>
void inline_path(benchmark::State& state) {
  constexpr std::int64_t batch = 10'000;
  Heap heap;
  Mutator m(heap);
  state.counters["instructions"] = instructions_per_iteration(loop, heap, m) -
                                   instructions_per_iteration(by_reference<Nothing>, heap, m);
  while (state.KeepRunningBatch(batch)) loop(heap, m, batch);
}
BENCHMARK(inline_path<in_register<Poll>>)->Name("inline_path/poll");
BENCHMARK(inline_path<by_reference<Poll>>)->Name("inline_path/poll_by_reference");
BENCHMARK(inline_path<by_reference<Allocate>>)->Name("inline_path/allocate");
BENCHMARK(inline_path<by_reference<MakePair>>)->Name("inline_path/make_pair");

}  // namespace
}  // namespace tessera::bench
