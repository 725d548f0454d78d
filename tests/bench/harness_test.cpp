#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

#include "bench/harness/cpu_time.hpp"
#include "bench/harness/measure.hpp"

namespace tessera::bench {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Adds what a function gives for each step to its checksum.
class Scripted final : public Workload {
 public:
  explicit Scripted(std::function<int(int)> on_step) : on_step_(std::move(on_step)) {}
  void step(int index) override { add_to_checksum(on_step_(index)); }
  void finish() override { add_to_checksum(1'000'000); }

 private:
  std::function<int(int)> on_step_;
};

Port port_of(const std::function<int(int)>& on_step) {
  return {[on_step](Copy& copy) {
    Scripted workload(on_step);
    copy.run(workload, [](const auto& wait) { wait(); });
  }};
}

// 120 timed steps, after 30 of warm-up.
const Plan three_copies{.workload = workload_index("trees"), .scale = 0.001, .threads = 3};

TEST(Harness, TimingCoversEveryCopysStepsButNotTheWarmUp) {
  std::atomic<int> steps = 0;
  std::vector<int> steps_at_hooks;
  Port port = port_of([&](int index) {
    ++steps;
    return index;
  });
  port.timing_starts = port.timing_ends = [&] { steps_at_hooks.push_back(steps); };
  const Measurement result = measure(three_copies, port);
  EXPECT_THAT(steps_at_hooks, ::testing::ElementsAre(3 * 30, 3 * 150));
  EXPECT_EQ(result.checksum, 149 * 150 / 2 + 1'000'000);
  EXPECT_LE(result.step_p999, result.step_max);
  EXPECT_LE(result.step_max, result.wall);
}

TEST(Harness, TheWorkloadsCpuTimeLeavesOutOtherThreads) {
  const auto burn = [] {
    const auto end = thread_cpu() + std::chrono::milliseconds(20);
    while (thread_cpu() < end) {
    }
  };
  const Port port = port_of([&](int index) {
    if (index == 100) burn();
    if (index == 101) std::thread(burn).join();
    return index;
  });
  const Measurement result = measure(three_copies, port);
  // Each is 60 ms, less what the process's clock lags by.
  EXPECT_GE(result.workload_cpu.count(), 0.06);
  EXPECT_GE((result.cpu - result.workload_cpu).count(), 0.03);
}

// Lower bounds only, which no slow machine can break.
TEST(Harness, AtARateStepsWaitForTheirTurnAndLatenessAddsUp) {
  Plan plan{.workload = workload_index("trees"), .scale = 0.001, .rate = 4000};
  EXPECT_GE(measure(plan, port_of([](int index) { return index; })).wall.count(), 119.0 / 4000);

  const Port slow = port_of([](int index) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    return index;
  });
  EXPECT_GE(measure(plan, slow).step_max.count(), 120 * 0.5 - 119 * 0.25);
}

TEST(Harness, CopiesThatDisagreeAreAnError) {
  std::atomic<bool> first = true;
  const Port port = port_of([&](int /*index*/) { return first.exchange(false) ? 1 : 0; });
  EXPECT_THAT([&] { measure(three_copies, port); },
              ThrowsMessage<std::runtime_error>(HasSubstr("checksums differ")));
}

TEST(Harness, OneFailingCopyEndsThemAll) {
  for (const int failing_step : {0, 100}) {
    std::atomic<bool> first = true;
    const Port port = port_of([&](int index) {
      return index == failing_step && first.exchange(false) ? throw std::bad_alloc() : 0;
    });
    EXPECT_THROW(measure(three_copies, port), std::bad_alloc) << failing_step;
  }
}

TEST(Harness, Percentiles) {
  std::vector<std::chrono::nanoseconds> values(2000);
  std::iota(values.begin(), values.end(), std::chrono::nanoseconds(1));
  EXPECT_EQ(percentile(values, 999).count(), 1999);
  EXPECT_EQ(percentile(values, 1000).count(), 2000);
  EXPECT_EQ(percentile({}, 990).count(), 0);
}

}  // namespace
}  // namespace tessera::bench
