#include "os/scanned_memory.hpp"

#include <gtest/gtest.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>
#include <thread>
#include <vector>

#include "tests/support/process_memory.hpp"

namespace tessera::os {
namespace {

constexpr std::uint64_t planted = 0x5ca9'9ed0'5ca9'9ed0;

std::span<std::uint64_t> plant(std::size_t words) {
  const std::span block(static_cast<std::uint64_t*>(ScannedMemory::allocate(8 * words, 8)), words);
  std::ranges::fill(block, planted);
  return block;
}

void uproot(std::span<std::uint64_t> block) { ScannedMemory::free(block.data()); }

std::vector<Range> scanned_ranges() {
  std::vector<Range> ranges;
  ScannedMemory::for_each_range([&](Range range) { ranges.push_back(range); });
  return ranges;
}

std::size_t planted_words() {
  std::size_t count = 0;
  for (const Range range : scanned_ranges()) {
    count += std::ranges::count(
        std::span(static_cast<const std::uint64_t*>(range.data()), range.bytes / 8), planted);
  }
  return count;
}

TEST(ScannedMemory, AScanSeesEachBlockOnceAndNothingOfThoseThatAreFreed) {
  for (const std::size_t words : {1, 3, 200, 513, 140'000}) {
    const auto first = plant(words);
    const auto second = plant(words);
    EXPECT_TRUE(ScannedMemory::contains(&second.back()));
    EXPECT_EQ(planted_words(), 2 * words);
    uproot(first);
    EXPECT_EQ(planted_words(), words);
    void* const reused = ScannedMemory::allocate(8 * words, 8);
    EXPECT_EQ(planted_words(), words);
    ScannedMemory::free(reused);
    uproot(second);
  }
  EXPECT_TRUE(scanned_ranges().empty());
  EXPECT_FALSE(ScannedMemory::contains(&planted));
}

TEST(ScannedMemory, SmallBlocksAreOneDenseRangeAndALargeOneIsApart) {
  std::vector<std::span<std::uint64_t>> blocks(40'000);
  for (auto& block : blocks) block = plant(6);
  const auto large = plant(ScannedMemory::large_bytes / 8);
  const auto ranges = scanned_ranges();
  ASSERT_EQ(ranges.size(), 2U);
  EXPECT_LT(ranges[0].bytes, blocks.size() * 48 * 21 / 20);
  EXPECT_EQ(ranges[1].data(), large.data());
  EXPECT_EQ(ranges[1].bytes, large.size_bytes());
  std::ranges::for_each(blocks, uproot);
  uproot(large);
}

TEST(ScannedMemory, FreedPagesGoBackToTheKernel) {
  std::vector<std::span<std::uint64_t>> blocks(20'000);
  for (auto& block : blocks) block = plant(128);
  const Range range = scanned_ranges().at(0);
  std::ranges::for_each(blocks, uproot);
  EXPECT_LT(test::resident_bytes(range), range.bytes / 4);
}

TEST(ScannedMemory, RefusesWhatNoAddressSpaceHolds) {
  EXPECT_EQ(ScannedMemory::allocate(~std::size_t{0} - 7, 8), nullptr);
}

/// Allocates and frees without a break, so it is mostly inside the allocator.
std::jthread churn() {
  return std::jthread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) ScannedMemory::free(ScannedMemory::allocate(64, 8));
  });
}

sem_t has_stopped;
sem_t may_go_on;

TEST(ScannedMemory, AScanWaitsForNoThreadThatIsStoppedInTheAllocator) {
  const auto block = plant(1);
  ::sem_init(&has_stopped, 0, 0);
  ::sem_init(&may_go_on, 0, 0);
  const auto previous = std::signal(SIGUSR1, [](int) {
    ::sem_post(&has_stopped);
    ::sem_wait(&may_go_on);
  });
  std::jthread thread = churn();
  for (int i = 0; i < 50; ++i) {
    ::pthread_kill(thread.native_handle(), SIGUSR1);
    ::sem_wait(&has_stopped);
    const auto holds = [&](Range range) {
      return range.contains(reinterpret_cast<std::uintptr_t>(block.data()));
    };
    EXPECT_TRUE(std::ranges::any_of(scanned_ranges(), holds));
    ::sem_post(&may_go_on);
    std::this_thread::yield();
  }
  thread = {};
  std::signal(SIGUSR1, previous);
  uproot(block);
}

TEST(ScannedMemory, AForkedChildCanAllocate) {
  uproot(plant(1));
  const std::jthread thread = churn();
  for (int i = 0; i < 20; ++i) {
    const pid_t child = ::fork();
    if (child == 0) ::_exit(plant(8).empty() ? 1 : 0);
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace tessera::os
