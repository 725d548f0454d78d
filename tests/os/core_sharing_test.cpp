#include "os/core_sharing.hpp"

#include <gtest/gtest.h>
#include <thread>

#include "os/thread.hpp"

namespace tessera::os {
namespace {

using namespace std::chrono_literals;

TEST(CoreSharing, OnlyAThreadThatComputesCostsABackgroundThreadItsShortTurns) {
  const Duration piece = CoreSharing::time_to_work(CoreSharing::Share::fair, 0us);
  EXPECT_LE(piece, 100us);
  EXPECT_EQ(CoreSharing::time_to_work(CoreSharing::Share::fair, 300us), piece);
  EXPECT_EQ(CoreSharing::time_to_work(CoreSharing::Share::fair, 4ms), 4ms);
  EXPECT_LE(CoreSharing::time_to_work(CoreSharing::Share::fair, 1s), 10ms);
  EXPECT_EQ(CoreSharing::time_to_work(CoreSharing::Share::none, 4ms), piece);
}

TEST(LastCpu, SteppingAsideLeavesAThreadItsCpus) {
  std::thread([] {
    const std::size_t allowed = CpuSet::of_this_thread().size();
    LastCpu cpu;
    for (int i = 0; i < 10; ++i) {
      cpu.note();
      cpu.step_aside();
      EXPECT_EQ(CpuSet::of_this_thread().size(), allowed);
      EXPECT_FALSE(cpu.is_here());
    }
  }).join();
}

}  // namespace
}  // namespace tessera::os
