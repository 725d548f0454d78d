#include "os/pool.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "tests/support/process_memory.hpp"
#include "tests/support/suite.hpp"

namespace tessera::os {
namespace {

/// Each block is filled with a mark, so one that overlaps another is found when it is freed.
void churn(Pool& pool, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Range> blocks(300);
  for (std::size_t step = 0; step < 5000; ++step) {
    const std::size_t slot = random() % blocks.size();
    Range& block = blocks[slot];
    const auto mark = static_cast<char>(slot + seed);
    if (block.bytes != 0) {
      const std::string_view held(static_cast<char*>(block.data()), block.bytes);
      ASSERT_TRUE(held.front() == mark && held.substr(1) == held.substr(0, held.size() - 1));
      ASSERT_EQ(pool.free(block.data()), block.bytes);
    }
    const std::size_t bytes = 1 + random() % (std::size_t{1} << random() % 17);
    const std::size_t alignment = std::size_t{1} << (step % 4 == 0 ? random() % 15 : 3);
    block = pool.allocate(bytes, alignment);
    ASSERT_GE(block.bytes, bytes);
    ASSERT_EQ(block.begin % alignment, 0U);
    std::memset(block.data(), mark, block.bytes);
    if (step % 500 == 0) pool.pages.release();
  }
  for (const Range block : blocks) pool.free(block.data());
}

TEST(Pool, ThreadsGetAlignedBlocksThatNeverOverlapAndJoinUpAgain) {
  Pool pool(PagePool::Growth::none);
  ASSERT_TRUE(pool.pages.prepare(0));
  {
    const std::jthread other([&] { churn(pool, 1); });
    churn(pool, 2);
  }
  const Range whole = pool.allocate(PagePool::first_segment_bytes, 8);
  EXPECT_EQ(whole.bytes, PagePool::first_segment_bytes);
  EXPECT_TRUE(pool.pages.owns(whole.data()));
  EXPECT_FALSE(pool.pages.owns(&pool));
  EXPECT_EQ(pool.allocate(1, 1).bytes, 0U);
}

TEST(Pool, AGapIsFoundAgainOnceItsNeighbourIsFreed) {
  Pool pool(PagePool::Growth::by_segments);
  std::vector<Range> pages(100);
  for (Range& page : pages) page = pool.allocate(page_bytes, 8);
  for (std::size_t i = 0; i < pages.size() - 1; i += 2) pool.free(pages[i].data());
  EXPECT_GT(pool.allocate(2 * page_bytes, 8).begin, pages.back().begin);
  pool.free(pages[51].data());
  EXPECT_EQ(pool.allocate(2 * page_bytes, 8).begin, pages[50].begin);
}

TEST(Pool, GrowsToAnySizeAndKeepsOnlyThePagesInUse) {
  Pool pool(PagePool::Growth::by_segments);
  std::vector<Range> blocks(7000);
  for (Range& block : blocks) std::memset((block = pool.allocate(512, 512)).data(), 1, 512);
  EXPECT_EQ(pool.allocate(200 * test::mib, 8).bytes, 200 * test::mib);
  EXPECT_EQ(pool.allocate(SIZE_MAX, 8).bytes, 0U);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (i % 700 != 0) pool.free(blocks[i].data());
  }
  pool.pages.release();
  const Range used{blocks.front().begin / page_bytes * page_bytes, 8 * test::mib};
  EXPECT_EQ(test::resident_bytes(used), 10 * page_bytes);
}

}  // namespace
}  // namespace tessera::os
