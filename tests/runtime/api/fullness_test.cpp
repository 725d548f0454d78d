// OutOfMemory means that the heap is full.
#include <random>
#include <tessera/no_move.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(FullHeaps);

using Bytes = Array<std::uint8_t>;

/// Keeps objects of `size` until memory runs out, and returns the share of the heap that they take.
double fill(Heap& heap, std::size_t size) {
  Mutator m(heap);
  const std::size_t length = size - 16;
  const std::size_t most = heap.options().heap / size;
  const Local<Array<Field<Bytes>>> kept(m, m.make_array<Field<Bytes>>(most + 1));
  std::size_t count = 0;
  while (const Ref<Bytes> array = m.try_make_array<std::uint8_t>(length)) {
    array[0] = array[length - 1] = static_cast<std::uint8_t>(count);
    kept[count++] = array;
  }
  EXPECT_LE(heap.statistics().committed_bytes, heap.options().heap);
  m.collect();
  for (std::size_t i = 0; i < count; ++i) {
    EXPECT_EQ(kept[i][0], static_cast<std::uint8_t>(i));
    EXPECT_EQ(kept[i][length - 1], static_cast<std::uint8_t>(i));
  }
  return static_cast<double>(count * size) / static_cast<double>(heap.options().heap);
}

TEST_P(FullHeaps, ObjectsOfAnyOneSizeFillThem) {
  // A sanitizer pays for each byte that is moved, so its heap has as many regions, but smaller.
  Heap heap(precise(sanitized ? "verify=on,heap=4M,region=128K" : "verify=on"));
  const std::size_t region = heap.options().region;
  for (const std::size_t size : {4 * kib, region / 5, region / 4, region / 3, region / 2, region,
                                 2 * region, 3 * region, heap.options().heap / 10 - 16}) {
    EXPECT_GE(fill(heap, size / 8 * 8 + 16), 0.8) << size;
  }
}

struct Link {
  Field<Link> next;
  static constexpr auto fields = tessera::fields<Link>(&Link::next);
};

TEST_P(FullHeaps, TheSmallestObjectsFillThem) {
  Heap heap(options("heap=4M"));
  Mutator m(heap);
  Local<Link> list(m);
  std::size_t bytes = 0;
  for (; const Ref<Link> longer = m.try_make<Link>(list); bytes += 16) {
    list = longer;
    if (!m.try_make<Link>()) break;
  }
  EXPECT_GE(bytes, heap.options().heap / 10 * 8);
}

TEST_P(FullHeaps, ScatteredGarbageIsFoundWhenLittleElseIsLeft) {
  Heap heap(options());
  Mutator m(heap);
  using Row = Array<Field<Array<long>>>;
  constexpr std::size_t width = 100;
  constexpr std::size_t row_bytes = 16 + width * (8 + 128);
  const std::size_t rows = heap.options().heap / 100 * 95 / row_bytes;
  const Local<Array<Field<Row>>> table(m, m.make_array<Field<Row>>(rows));
  for (std::size_t row = 0; row < rows; ++row) {
    table[row] = m.make_array<Field<Array<long>>>(width);
    for (std::size_t i = 0; i < width; ++i) table[row][i] = m.make_array<long>(14);
  }
  std::minstd_rand random(1);
  for (int i = 0; i < 20'000; ++i) {
    const Ref<Array<long>> fresh = m.try_make_array<long>(14);
    ASSERT_TRUE(fresh) << i;
    table[random() % rows][random() % width] = fresh;
  }
}

TEST(FullHeapsWithNoCollector, ARefusedArrayLeavesRoomForOthers) {
  Heap heap(Options::parse("heap=16M,collector=none"));
  Mutator m(heap);
  {
    const NoMove scope(m);
    m.make<Node>();
  }
  EXPECT_FALSE(m.try_make_array<char>(16 * mib - kib));
  make_garbage(m, 14 * mib);
  EXPECT_FALSE(m.try_make_array<char>(2 * mib));
}

TEST(FullHeapsWithNoCollector, ObjectsOfOverHalfARegionFillThem) {
  Heap heap(Options::parse("heap=16M,collector=none"));
  EXPECT_GE(fill(heap, heap.options().region / 2 + 16), 0.8);
}

}  // namespace

}  // namespace tessera::test
