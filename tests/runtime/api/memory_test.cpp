// How much memory a heap takes, and gives back.

#include "tests/support/background.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/process_memory.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Memory);

/// What `ps` counts of the heap's file: a page once for each view that maps it.
std::size_t resident_file_bytes() { return status_bytes("RssShmem:"); }

using Blocks = Array<Field<Array<char>>>;
constexpr std::size_t block_bytes = 4 * kib;

/// Replaces every block, oldest first, so that all of them live long enough to become old.
void renew(Mutator& m, Handle<Blocks> blocks) {
  for (std::size_t i = 0; i < blocks->size(); ++i) blocks[i] = m.make_array<char>(block_bytes - 16);
}

Ref<Blocks> make_live(Mutator& m, std::size_t bytes) {
  const Local<Blocks> blocks(m, m.make_array<Field<Array<char>>>(bytes / block_bytes));
  renew(m, blocks);
  return blocks;
}

TEST_P(Memory, WithNoSizeAHeapChoosesItsOwnAndStartsSmall) {
  Heap heap(options("heap=auto"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  EXPECT_GE(heap.options().heap, 64 * mib);
  EXPECT_GT(heap.options().region, 0U);
  EXPECT_GT(heap.options().workers, 0U);
  EXPECT_LT(heap_file_bytes(), 16 * mib);
}

TEST_P(Memory, GrowsAndShrinksWithTheLiveSet) {
  Heap heap(precise("heap=1G,uncommit-delay=10ms"));
  Mutator m(heap);
  Local<Blocks> blocks(m, make_live(m, 48 * mib));
  renew(m, blocks);
  EXPECT_GE(heap.statistics().committed_bytes, 48 * mib);
  EXPECT_GE(heap_file_bytes(), 48 * mib);
  EXPECT_LT(heap_file_bytes(), 512 * mib);

  blocks = make_live(m, mib);
  m.collect();
  EXPECT_TRUE(m.blocking([&] {
    return eventually([&] {
      return heap.statistics().committed_bytes < 16 * mib && heap_file_bytes() < 16 * mib;
    });
  })) << heap_file_bytes();

  blocks = make_live(m, 32 * mib);
  EXPECT_GE(heap_file_bytes(), 32 * mib);
}

TEST_P(Memory, KeepsFreeMemoryUntilTheDelayIsOver) {
  Heap heap(precise("heap=256M,uncommit-delay=1h"));
  Mutator m(heap);
  make_live(m, 32 * mib);
  shake(m);
  EXPECT_LT(heap.statistics().used_bytes, 16 * mib);
  EXPECT_GE(heap_file_bytes(), 32 * mib);
}

TEST_P(Memory, StaysUnderTheSoftLimitUnlessTheLiveSetNeedsMore) {
  Heap heap(precise("heap=512M,soft-heap=32M,region=512K,uncommit-delay=1h"));
  Mutator m(heap);
  const auto settles_under_limit = [&] {
    return m.blocking([] { return eventually([] { return heap_file_bytes() <= 32 * mib; }); });
  };
  const Local<Blocks> blocks(m, m.make_array<Field<Array<char>>>(16 * mib / block_bytes));
  for (int round = 0; round < 7; ++round) {
    for (std::size_t i = 0; i < blocks->size(); ++i) {
      blocks[i] = m.make_array<char>(block_bytes - 16);
      if (i % (mib / block_bytes) == 0) await_collector(heap, m);
    }
    // It is a goal, which a collection may overshoot.
    EXPECT_LE(heap.statistics().used_bytes, 40 * mib);
  }
  make_live(m, 48 * mib);
  EXPECT_GE(heap.statistics().used_bytes, 64 * mib);
  m.collect();
  EXPECT_TRUE(settles_under_limit()) << heap_file_bytes();
}

TEST_P(Memory, PretouchCommitsEverythingAndKeepsIt) {
  Heap heap(options("heap=32M,pretouch=on,uncommit-delay=1ms"));
  EXPECT_EQ(heap_file_bytes(), 32 * mib);
  Mutator m(heap);
  make_garbage(m, 64 * mib);
  shake(m);
  EXPECT_EQ(heap.statistics().committed_bytes, 32 * mib);
  EXPECT_EQ(heap_file_bytes(), 32 * mib);
}

TEST_P(Memory, ResidentMemoryIsBoundedUnderLoadAndCountedOnceWhenIdle) {
  for (const char* pages : {"huge-pages=on", "huge-pages=off"}) {
    Heap heap(Options::parse(pages, options("heap=64M,pretouch=on,uncommit-delay=50ms")));
    Mutator m(heap);
    const std::size_t views = heap.statistics().huge_page_bytes == 64 * mib ? 2 : 4;
    const Local<Blocks> blocks(m, make_live(m, 20 * mib));
    for (int round = 0; round < (sanitized ? 4 : 12); ++round) {
      renew(m, blocks);
      EXPECT_LE(resident_file_bytes(), views * 64 * mib) << pages;
    }
    EXPECT_TRUE(m.blocking([] {
      return eventually([] { return resident_file_bytes() <= 64 * mib * 115 / 100; });
    })) << pages
        << ": " << resident_file_bytes();
  }
}

TEST_P(Memory, HugePagesCanBeTurnedOff) {
  Heap heap(options("heap=64M,huge-pages=off"));
  Mutator m(heap);
  const Local<Blocks> blocks(m, make_live(m, 4 * mib));
  EXPECT_GE(heap.statistics().committed_bytes, 4 * mib);
  EXPECT_EQ(heap.statistics().huge_page_bytes, 0U);
}

}  // namespace
}  // namespace tessera::test
