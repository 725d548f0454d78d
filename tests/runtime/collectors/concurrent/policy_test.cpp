// The director's rules, with no heap.
#include "runtime/collectors/concurrent/policy.hpp"

#include <gtest/gtest.h>
#include <array>

namespace tessera::runtime::concurrent {
namespace {

/// No rule is due.
constexpr Gauges calm{.capacity = 1600,
                      .used = 400,
                      .allocated = 100,

                      .least_eden = 50,
                      .rate = 100,
                      .young_seconds = 2,
                      .cycles = warm_up_cycles};

TEST(ConcurrentPolicy, ACycleStartsWhenWhatIsFreeWouldOnlyJustOutlastIt) {
  Gauges heap = calm;
  EXPECT_EQ(due_rule(heap), std::nullopt);
  const double left = until_allocation_rate(heap);
  EXPECT_GT(heap.capacity - heap.used - left, heap.rate * heap.young_seconds);
  heap.used += left - 1;
  EXPECT_EQ(due_rule(heap), std::nullopt);
  heap.used += 1;
  EXPECT_EQ(due_rule(heap), "allocation rate");
}

TEST(ConcurrentPolicy, FasterAllocationOrSlowerCyclesStartOneSooner) {
  Gauges faster = calm;
  faster.rate *= 2;
  Gauges slower = calm;
  slower.young_seconds *= 2;
  EXPECT_LT(until_allocation_rate(faster), until_allocation_rate(calm));
  EXPECT_LT(until_allocation_rate(slower), until_allocation_rate(calm));
}

TEST(ConcurrentPolicy, AFullHeapStillAllocatesSomethingBetweenCycles) {
  Gauges heap = calm;
  heap.used = heap.capacity;
  heap.allocated = 10;
  EXPECT_EQ(until_allocation_rate(heap), heap.least_eden - 10);
}

TEST(ConcurrentPolicy, TheFirstCyclesComeEarly) {
  Gauges heap = calm;
  heap.allocated = heap.capacity / 8;
  EXPECT_EQ(due_rule(heap), std::nullopt);
  heap.cycles = warm_up_cycles - 1;
  EXPECT_EQ(due_rule(heap), "warm-up");
}

TEST(ConcurrentPolicy, AFixedEdenOverridesTheRateAndTheWarmUp) {
  Gauges heap = calm;
  heap.cycles = 0;
  heap.rate = 1e9;
  heap.fixed_eden = 1000;
  heap.allocated = 999;
  EXPECT_EQ(due_rule(heap), std::nullopt);
  heap.allocated = 1000;
  EXPECT_EQ(due_rule(heap), "allocation rate");
}

TEST(ConcurrentPolicy, WorkersAreEnoughToFinishInTimeWithinTheLimit) {
  EXPECT_EQ(workers_needed(0, 1, 8), 1U);
  EXPECT_EQ(workers_needed(3, 1, 8), 4U);
  EXPECT_EQ(workers_needed(100, 1, 8), 8U);
  EXPECT_EQ(workers_needed(1, 0, 8), 8U);
  EXPECT_EQ(workers_needed(1, -1, 8), 8U);
}

TEST(ConcurrentPolicy, TheEmptiestRegionsAreChosenWhileTheirTablesFit) {
  std::array regions{Marked{RegionIndex{0}, 90, 9}, Marked{RegionIndex{1}, 10, 1},
                     Marked{RegionIndex{2}, 50, 5}};
  EXPECT_EQ(choose_relocation_set(regions, 50, 100), 2U);
  EXPECT_EQ(regions[0].region, RegionIndex{1});
  EXPECT_EQ(regions[1].region, RegionIndex{2});
  EXPECT_EQ(choose_relocation_set(regions, 100, 15), 3U);
  EXPECT_EQ(choose_relocation_set(regions, 100, 14), 2U);
  EXPECT_EQ(choose_relocation_set(regions, 9, 100), 0U);
}

}  // namespace
}  // namespace tessera::runtime::concurrent
