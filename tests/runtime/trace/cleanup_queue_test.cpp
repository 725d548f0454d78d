#include "runtime/trace/references/cleanup_queue.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace tessera::runtime {
namespace {

TEST(CleanupQueue, TimeWithNothingToDoDoesNotCountAsStandingStill) {
  constexpr os::Duration patience = std::chrono::milliseconds(10);
  const std::array<CleanupJob, 1> job{};
  CleanupQueue queue;
  queue.add(job);
  // The last job ends just after the waiting thread has looked.
  EXPECT_TRUE(queue.await(
      [&] {
        if (!queue.take()) return true;
        queue.finish();
        return false;
      },
      patience));
  std::this_thread::sleep_for(patience);

  queue.add(job);
  const os::Instant start = os::Clock::now();
  EXPECT_FALSE(queue.await([] { return false; }, patience));
  EXPECT_GE(os::Clock::now() - start, patience);
}

TEST(CleanupQueue, NorDoesTimeWhileItsClockIsStopped) {
  using namespace std::chrono_literals;
  CleanupQueue queue;
  queue.add(std::array{CleanupJob{}});
  queue.stop_clock();
  const os::Instant start = os::Clock::now();
  EXPECT_TRUE(queue.await([&] { return os::Clock::now() - start > 20ms; }, 1ms));
  queue.start_clock();
  EXPECT_FALSE(queue.await([] { return false; }, 1ms));
}

}  // namespace
}  // namespace tessera::runtime
