// Threads that race loads, stores and compare-and-swap against the moving of a nearly full heap.
#include <array>
#include <atomic>
#include <random>
#include <tessera/tessera.hpp>
#include <vector>

#include "tests/support/one_cpu.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Contention);

/// One with an even index lives for ever, and is counted up in place. One with an odd index is
/// counted up by being replaced, which leaves holes in every region.
struct Cell {
  Cell(std::size_t at, std::uint64_t start) : index(at), count(start) {}

  AtomicField<Cell> peer;  ///< An even one, or null.
  std::size_t index;
  std::uint64_t count;
  std::array<std::uint64_t, 12> padding{};
  static constexpr auto fields = tessera::fields<Cell>(&Cell::peer);
};
using Cells = Array<AtomicField<Cell>>;

/// Adds one to the count of one cell.
void count_up(Mutator& m, Handle<Cells> cells, std::mt19937& random) {
  // Half of the time the threads meet on a few cells.
  const std::size_t at = random() % (random() % 2 == 0 ? 16 : cells->size());
  if (at % 2 == 0) {
    const Ref<Cell> cell = cells[at].load();
    ASSERT_EQ(cell->index, at);
    ++std::atomic_ref(cell->count);
    const Ref<Cell> peer = cell->peer.exchange(cells[random() % cells->size() / 2 * 2].load());
    ASSERT_TRUE(!peer || peer == cells[peer->index].load());
    return;
  }
  const Ref<Cell> fresh = m.make<Cell>(at, 0U);
  fresh->peer.store(cells[at - 1].load());
  Ref<Cell> seen = cells[at].load();
  do {
    ASSERT_EQ(seen->index, at);
    fresh->count = seen->count + 1;
  } while (!cells[at].compare_exchange(seen, fresh));
}

void contend(const Options& options) {
  constexpr std::size_t thread_count = 3;
  constexpr std::size_t steps = sanitized ? 10'000 : 40'000;
  const std::size_t size = options.heap / 10 * 9 / (sizeof(Cell) + 16) + 1;
  Heap heap(options);
  Mutator m(heap);
  const Root<Cells> cells(m, m.make_array<AtomicField<Cell>>(size));
  for (std::size_t i = 0; i < size; ++i) {
    const Ref<Cell> cell = m.make<Cell>(i, 0U);
    cells[i].store(cell);
  }
  const std::uint64_t copied = heap.statistics().copied_bytes;
  const auto work = [&](std::size_t seed) {
    Mutator own(heap);
    std::mt19937 random(seed);
    for (std::size_t i = 0; i < steps; ++i) count_up(own, cells, random);
  };
  m.blocking([&] {
    std::vector<std::jthread> threads;
    while (threads.size() < thread_count) threads.emplace_back(work, threads.size());
  });
  EXPECT_GT(heap.statistics().copied_bytes, copied);

  m.collect();
  EXPECT_GE(heap.statistics().live_bytes, options.heap / 10 * 9);
  std::uint64_t total = 0;
  for (const AtomicField<Cell>& cell : *cells) total += cell.load()->count;
  EXPECT_EQ(total, thread_count * steps);
}

TEST_P(Contention, NoUpdateIsLostInAHeapThatIs90PercentLive) {
  contend(options("heap=8M,region=64K,workers=2"));
}

TEST_P(Contention, NorOnOneCpu) {
  on_one_cpu([] { contend(options("heap=8M,region=64K,workers=2")); });
}

}  // namespace
}  // namespace tessera::test
