#include <numeric>
#include <tessera/vector.hpp>
#include <tessera/weak.hpp>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Growth);

constexpr std::size_t sixteenth = 256 * kib / sizeof(std::size_t);  // Of the heap, in numbers.

using Numbers = Array<std::size_t>;
using Nodes = Array<Field<Node>>;

TEST_P(Growth, ALargeArrayGrowsToMoreThanACopyWouldHaveRoomFor) {
  Heap heap(options("heap=4M,region=64K,verify=on"));
  Mutator m(heap);
  make_garbage(m, 5 * mib);
  const Local<Numbers> array(m, m.make_array<std::size_t>(9 * sixteenth, 7));
  const Local<Numbers> neighbour(m, m.make_array<std::size_t>(sixteenth, 5));
  const Pin pin(m, array);

  const Ref<Numbers> grown = grow_array<std::size_t>(m, array, 13 * sixteenth);
  ASSERT_TRUE(grown == array);
  EXPECT_EQ(Pin(m, array).bytes().data(), pin.bytes().data());
  shake(m);
  ASSERT_EQ(array->size(), 13 * sixteenth);
  EXPECT_EQ(std::reduce(array->begin(), array->end()), 7 * 9 * sixteenth);
  EXPECT_EQ(std::reduce(neighbour->begin(), neighbour->end()), 5 * sixteenth);
}

TEST_P(Growth, AnArrayThatCannotGrowIsLeftAsItWasAndItsMemoryIsFreedWhenItDies) {
  Heap heap(precise("heap=4M,region=64K,verify=on"));
  Mutator m(heap);
  const Local<Numbers> ballast(m, m.make_array<std::size_t>(4 * sixteenth));
  for (int round = 0; round < 3; ++round) {
    const Local<Numbers> array(m, m.make_array<std::size_t>(sixteenth, 3));
    EXPECT_THROW(grow_array<std::size_t>(m, array, 14 * sixteenth), OutOfMemory);
    EXPECT_THROW(grow_array<std::size_t>(m, array, SIZE_MAX), OutOfMemory);
    EXPECT_EQ(array->size(), sixteenth);
    grow_array<std::size_t>(m, array, 10 * sixteenth);
    EXPECT_EQ(array->size(), 10 * sixteenth);
    EXPECT_EQ(std::reduce(array->begin(), array->end()), 3 * sixteenth);
  }
}

TEST_P(Growth, SoftReferencesGiveWayToIt) {
  Heap heap(precise("heap=4M,region=64K"));
  Mutator m(heap);
  const Local<Numbers> array(m, m.make_array<std::size_t>(9 * sixteenth));
  const Local<Soft<Numbers>> cached(
      m, Soft<Numbers>::make(m, m.make_array<std::size_t>(4 * sixteenth)));
  const Ref<Numbers> grown = grow_array<std::size_t>(m, array, 13 * sixteenth);
  EXPECT_TRUE(grown == array);
  EXPECT_FALSE(cached->get());
}

TEST_P(Growth, AnArrayAmongVeryManyIsCopied) {
  Heap heap(options("heap=16M,region=64K"));
  Mutator m(heap);
  std::vector<Root<Numbers>> arrays;
  for (std::size_t i = 0; i < 80; ++i) {
    arrays.emplace_back(m, m.make_array<std::size_t>(8192));
    arrays[i][8191] = i + 1;
  }
  for (const std::size_t i : {0U, 79U}) {
    const Ref<Numbers> grown = grow_array<std::size_t>(m, arrays[i], mib / 4);
    EXPECT_FALSE(grown == arrays[i]);
    EXPECT_EQ(grown[8191], i + 1);
  }
}

struct Cell {
  Field<Node> node;
  int mark = 9;
  static constexpr auto fields = tessera::fields<Cell>(&Cell::node);
};

TEST_P(Growth, NewElementsAreConstructed) {
  Heap heap(options("region=64K,verify=stress,stress-interval=3"));
  Mutator m(heap);
  Local<Array<Cell>> cells(m);
  for (const std::size_t length : {3U, 3000U, 4000U, 5000U, 30'000U}) {
    cells = grow_array<Cell>(m, cells, length);
    cells[length - 1].node = m.make<Node>(nullptr, length);
  }
  for (std::size_t i = 0; i < 30'000; ++i) {
    ASSERT_EQ(cells[i].mark, 9);
    ASSERT_TRUE(!cells[i].node || cells[i].node->value == i + 1);
  }
  EXPECT_TRUE(cells[2].node && cells[4999].node && cells[29'999].node);
}

TEST_P(Growth, ReferencesStayRightWhileCollectionsRun) {
  Heap heap(options("region=64K,young=512K"));
  Mutator m(heap);
  std::jthread churn([&](const std::stop_token& stop) {
    Mutator own(heap);
    Local<Node> list(own);
    while (!stop.stop_requested()) list = make_list(own, 20'000);
  });
  for (int round = 0; round < (sanitized ? 1 : 4); ++round) {
    const Local<Nodes> nodes(m, m.make_array<Field<Node>>(10'000));
    for (std::size_t i = 0; i < 50'000; ++i) {
      if (i == nodes->size()) grow_array<Field<Node>>(m, nodes, i + 3000);
      nodes[i] = m.make<Node>(nullptr, i);
    }
    for (std::size_t i = 0; i < 50'000; ++i) ASSERT_EQ(nodes[i]->value, i);
  }
  m.blocking([&] { churn = {}; });
}

TEST(GrowthWhileMoving, AnArrayGrowsAtEachStepOfACycle) {
  for (const Generation generation : {Generation::young, Generation::old}) {
    for (const Step step : {Step::marking, Step::relocating}) {
      HeldCycles held;
      const Local<Table> table(held.m, make_sparse(held.m, generation));
      held.start(generation, step);
      const Ref<Table> grown = grow_array<AtomicField<Node>>(held.m, table, 4 * table_size);
      ASSERT_TRUE(grown == table);
      table[3 * table_size].store(table[middle].exchange(nullptr));
      held.finish();
      shake(held.m);
      table[middle].store(table[3 * table_size].load());
      EXPECT_TRUE(is_whole(table));
    }
  }
}

}  // namespace
}  // namespace tessera::test
