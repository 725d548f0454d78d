#include "runtime/threads/mutator/delay_account.hpp"

#include <gtest/gtest.h>
#include <thread>

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

TEST(DelayScope, LeavesOutInnerScopesPausesAndWhatIsWaived) {
  Events events;
  DelayAccount account;
  account.count_in(&events);
  os::Duration paused{};
  const os::Instant start = os::Clock::now();
  {
    const DelayScope outer(account, &Delays::pacing);
    std::this_thread::sleep_for(1ms);
    {
      const DelayScope inner(account, &Delays::committing);
      std::this_thread::sleep_for(2ms);
    }
    const os::Instant stopped = os::Clock::now();
    events.running_clock.stop(stopped);
    std::this_thread::sleep_for(3ms);
    paused = os::Clock::now() - stopped;
    events.running_clock.start(stopped + paused);
  }
  const os::Duration elapsed = os::Clock::now() - start;
  {
    const DelayAccount::Waiver waiver(account);
    const DelayScope given(account, &Delays::helping);
    std::this_thread::sleep_for(1ms);
  }
  const Statistics totals = events.totals();
  EXPECT_GE(totals.delays.pacing, 1ms);
  EXPECT_GE(totals.delays.committing, 2ms);
  EXPECT_EQ(totals.delays.helping, 0ms);
  EXPECT_LE(totals.paced + paused, elapsed);
}

}  // namespace
}  // namespace tessera::runtime
