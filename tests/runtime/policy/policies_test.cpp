// The policies that are pure functions. These tests hold them to their rules, not to their tuning.
#include <numeric>
#include <vector>

#include "runtime/collectors/parallel/sizing.hpp"
#include "runtime/policy/capacity.hpp"
#include "runtime/policy/old_generation.hpp"
#include "runtime/policy/pretenuring.hpp"
#include "runtime/policy/survival.hpp"
#include "runtime/policy/tenuring.hpp"
#include "runtime/threads/mutator/buffer_sizer.hpp"
#include "runtime/trace/compaction/dense_prefix.hpp"
#include "tests/support/property.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

/// Allocates `bytes` between two collections, and returns how many buffers that took.
std::size_t run_cycle(BufferSizer& sizer, std::size_t bytes, std::size_t threads = 1) {
  std::size_t refills = 0;
  for (std::size_t taken = 0; taken < bytes; ++refills) {
    taken += sizer.buffer_bytes();
    sizer.on_taken(sizer.buffer_bytes());
  }
  sizer.on_collection(threads);
  return refills;
}

/// Has a hundred samples of each type, of which the given numbers survive.
void probe(Pretenuring<int>& policy, const std::vector<int>& survivors, bool pays = true) {
  std::vector<Pretenuring<int>::Sample> samples;
  for (int i = 0; i < 100; ++i) {
    for (std::size_t type = survivors.size(); type-- > 0;)
      samples.push_back({static_cast<int>(type), i < survivors[type]});
  }
  policy.learn(samples, pays);
}

/// Returns how many collections the stint has lasted.
int end_stint(Pretenuring<int>& policy) {
  int collections = 0;
  for (; !policy.is_probing(); ++collections) probe(policy, {100, 100, 100, 100});
  return collections;
}

TEST(Pretenuring, ChoosesTheTypesThatNearlyAlwaysSurviveIfThatPays) {
  Pretenuring<int> policy;
  probe(policy, {99, 50, 0, 100}, false);
  EXPECT_TRUE(policy.is_probing());
  probe(policy, {99, 50, 0, 100});
  EXPECT_TRUE(std::ranges::equal(policy.chosen(), std::array{0, 3}));
  probe(policy, {}, false);
  EXPECT_TRUE(policy.is_probing());
}

TEST(Pretenuring, WantsMoreThanAFewSamples) {
  Pretenuring<int> policy;
  const std::array<Pretenuring<int>::Sample, 2> samples{{{0, true}, {0, true}}};
  for (int i = 0; i < 100; ++i) {
    policy.learn(samples, true);
    ASSERT_TRUE(policy.is_probing());
  }
}

TEST(Pretenuring, DoesNotGoByEarlierProbesAlone) {
  Pretenuring<int> policy;
  probe(policy, {100});
  ASSERT_GT(end_stint(policy), 0);
  probe(policy, {});
  EXPECT_TRUE(policy.is_probing());
}

TEST(Pretenuring, StintsGrowToABoundAndBelieveOnlyProbes) {
  Pretenuring<int> policy;
  std::vector<int> stints;
  for (int i = 0; i < 12; ++i) {
    probe(policy, {100, 0});
    EXPECT_EQ(policy.chosen().size(), 1U);
    stints.push_back(end_stint(policy));
  }
  EXPECT_TRUE(std::ranges::is_sorted(stints));
  EXPECT_LT(stints.front(), stints.back());
  EXPECT_EQ(stints[10], stints[11]);
  probe(policy, {50, 0});
  EXPECT_TRUE(policy.is_probing());
}

TEST(BufferSizer, SettlesOnItsTargetAndShrinksWhenTheThreadIdles) {
  BufferSizer sizer;
  EXPECT_LT(run_cycle(sizer, 8 * mib), 8 * mib / BufferSizer::min_bytes / 10);
  for (int i = 0; i < 10; ++i) run_cycle(sizer, 8 * mib);
  EXPECT_NEAR(static_cast<double>(run_cycle(sizer, 8 * mib)), BufferSizer::target_refills, 2);
  for (int i = 0; i < 20; ++i) run_cycle(sizer, 0);
  EXPECT_EQ(sizer.buffer_bytes(), BufferSizer::min_bytes);
}

TEST(BufferSizer, ManyThreadsRefillLessOften) {
  BufferSizer sizer;
  for (int i = 0; i < 10; ++i) run_cycle(sizer, 2 * mib, 64);
  EXPECT_NEAR(static_cast<double>(run_cycle(sizer, 2 * mib, 64)), BufferSizer::fewest_refills, 1);
}

RC_GTEST_PROP(BufferSizer, BuffersAreWholeWordsWithinTheLimits, ()) {
  BufferSizer sizer;
  for (std::size_t steps = pick(1, 20); steps > 0; --steps) {
    pick(0, 2) == 0 ? sizer.on_collection() : sizer.on_taken(pick(0, 1U << pick(0, 28)));
    RC_ASSERT(sizer.buffer_bytes() % word_bytes == 0U);
    RC_ASSERT(sizer.buffer_bytes() >= BufferSizer::min_bytes);
    RC_ASSERT(sizer.buffer_bytes() <= BufferSizer::max_bytes);
  }
}

TEST(BufferSizer, KeepsAHalfEmptyBufferButNotForEver) {
  BufferSizer sizer;
  const std::size_t half = sizer.buffer_bytes() / 2;
  EXPECT_TRUE(sizer.should_replace(word_bytes));
  std::size_t refusals = 0;
  while (refusals < half && !sizer.should_replace(half)) ++refusals;
  EXPECT_GT(refusals, 1U);
  EXPECT_LT(refusals, half / word_bytes);
  EXPECT_FALSE(sizer.should_replace(half));
}

RC_GTEST_PROP(DensePrefix, KeepsTheFullestWithinTheDeadWood, ()) {
  constexpr std::size_t size = 64 * kib;
  std::vector<LiveRegion> regions;
  for (std::size_t left = pick(0, 30); left > 0; --left) {
    const std::size_t dead = pick(0, (size - 1) >> pick(0, 10));
    regions.push_back({RegionIndex{} + regions.size(), size - dead});
  }
  const std::size_t dead_wood = pick(0, size);
  const std::size_t prefix = choose_dense_prefix(regions, size, dead_wood);

  std::size_t given_up = 0;
  std::size_t emptiest_kept = size;
  for (const LiveRegion& kept : std::span(regions).first(prefix)) {
    if (size - kept.live > size / 512) given_up += size - kept.live;
    emptiest_kept = std::min(emptiest_kept, kept.live);
  }
  RC_ASSERT(given_up <= dead_wood);
  RC_ASSERT(emptiest_kept >= size / 4 * 3);

  const auto moved = std::span(regions).subspan(prefix);
  RC_ASSERT(std::ranges::is_sorted(moved, {}, &LiveRegion::live));
  if (moved.empty()) return;
  const std::size_t dead = size - moved.back().live;
  RC_ASSERT(moved.back().live <= emptiest_kept);
  RC_ASSERT(dead > size / 512);
  RC_ASSERT(dead > size / 4 || given_up + dead > dead_wood);
}

RC_GTEST_PROP(TenuringThreshold, IsTheFirstAgeThatOverflowsTheRoom, ()) {
  AgeTable ages{};
  for (std::size_t& bytes : std::span(ages).subspan(1)) bytes = pick(0, 10);
  const std::size_t room = pick(0, 100);
  const auto limit = static_cast<unsigned>(pick(1, Header::max_age));
  const auto below = [&](unsigned age) { return std::reduce(ages.begin(), ages.begin() + age); };
  const unsigned threshold = tenuring_threshold(ages, room, limit);
  RC_ASSERT(threshold <= limit);
  RC_ASSERT(below(threshold) <= room);
  RC_ASSERT(threshold == limit || below(threshold + 1) > room);
}

TEST(TenuringThreshold, ALimitOfZeroPromotesAtOnce) {
  EXPECT_EQ(tenuring_threshold({}, mib, 0), 0U);
}

TEST(Tenuring, PromotesManyLongLivedSurvivorsAtOnceButForASample) {
  Tenuring tenuring(6, {.long_lived_share = 0.8, .probe_interval = 4, .few_bytes = 100});
  const auto collect = [&](std::size_t before, std::size_t after) {
    tenuring.longevity.count(before, after);
    tenuring.learn({0, after}, 0, mib);
  };
  collect(100, 100);
  EXPECT_EQ(tenuring.threshold(1), 6U);
  collect(1000, 1000);
  EXPECT_EQ(tenuring.threshold(3), 0U);
  EXPECT_EQ(tenuring.threshold(4), 1U);
  collect(10'000, 1000);
  EXPECT_EQ(tenuring.threshold(5), 6U);
}

TEST(OldGeneration, IsMarkedSoonerWhenItGrowsFasterOrCyclesAreSlower) {
  OldGeneration old({.promoted_share = 0, .seconds_per_byte = 0.001, .density = 0.5});
  const OldGeneration::Now now{
      .bytes = 500, .capacity = 1000, .allocated_since_trace = 0, .next_young = 0};
  const double at_rest = old.threshold(now);
  old.on_growth(1000, 100, 0, 1);
  EXPECT_DOUBLE_EQ(old.threshold(now), at_rest - 50);
  old.on_cycle_start(500);
  old.on_cycle_end(2);
  EXPECT_DOUBLE_EQ(old.threshold(now), at_rest - 200);
  old.on_reclaimed(900, 400);
  EXPECT_GT(old.threshold(now), 800);
  EXPECT_LT(old.threshold(now), 900);
}

TEST(Average, PadsOnlyUnsteadySamples) {
  Average steady(99);
  Average unsteady;
  for (int i = 0; i < 20; ++i) {
    steady.add(10);
    unsteady.add(i % 2 * 20);
  }
  EXPECT_EQ(steady.padded(), 10);
  EXPECT_NEAR(unsteady.mean(), 10, 3);
  EXPECT_GT(unsteady.padded(), 18);
}

Capacity capacity_of(std::size_t regions, std::size_t soft_regions, bool pretouch = false) {
  return Capacity({.heap = regions * mib,
                   .soft_heap = soft_regions * mib,
                   .region = mib,
                   .pretouch = pretouch});
}

RC_GTEST_PROP(Capacity, LeavesRoomToWorkWithinTheHeapAndGrowsWithTheLiveSet, ()) {
  const std::size_t most = pick(8, 2000);
  const std::size_t soft = pick(1, most);
  Capacity capacity = capacity_of(most, soft, pick(0, 3) == 3);
  for (std::size_t cycles = pick(0, 30); cycles > 0; --cycles)
    capacity.learn(pick(0, 20) * 1ms, 100ms, pick(0, most - 1));
  const std::size_t live = pick(0, most - 1);
  const std::size_t regions = capacity.regions_for(live);
  RC_ASSERT(regions > live);
  RC_ASSERT(regions <= most);
  RC_ASSERT(regions <= capacity.regions_for(live + 1));
  RC_ASSERT(regions <= soft || 2 * live + 4 > soft);
}

TEST(Capacity, StartsSmallUnlessPretouched) {
  EXPECT_EQ(capacity_of(1000, 1000).regions_for(0), Capacity::initial_bytes / mib);
  EXPECT_EQ(capacity_of(1000, 1000, true).regions_for(0), 1000U);
}

TEST(Capacity, FollowsTheShareOfTimeSpentCollecting) {
  Capacity capacity = capacity_of(60'000, 60'000);
  const std::size_t at_first = capacity.regions_for(100);
  for (int i = 0; i < 200; ++i) capacity.learn(50ms, 100ms, 100);
  EXPECT_GT(capacity.regions_for(100) - 100, 3 * (at_first - 100));
  EXPECT_LT(capacity.regions_for(100), 200U);
  for (int i = 0; i < 200; ++i) capacity.learn(1us, 100ms, 100);
  EXPECT_EQ(capacity.regions_for(100), at_first);
  capacity.expect_concurrent(20 * mib);
  EXPECT_GT(capacity.regions_for(100), at_first);
}

TEST(Capacity, SettlesWhereMoreRoomWouldCostMoreThanTheTimeThatItSaves) {
  constexpr std::size_t live = 1000;
  constexpr double in_flight = 50;  // Regions, so the share of time is this over the room.
  Capacity capacity = capacity_of(60'000, 60'000);
  const auto room = [&] { return real(capacity.regions_for(live) - live); };
  for (int i = 0; i < 200; ++i) capacity.learn(duration_of(in_flight / room()), 1s, live);
  EXPECT_NEAR(room(), spare_room(live * mib, in_flight * mib, Capacity::usual_rule) / mib, 10);
}

TEST(Capacity, ScalesItsRoomByTheOptionSpare) {
  const auto with = [](std::size_t spare) {
    Capacity capacity({.heap = 64 * gib, .soft_heap = 64 * gib, .region = mib, .spare = spare});
    capacity.expect_concurrent(100 * mib);
    return capacity;
  };
  for (const std::size_t spare : {25U, 300U}) {
    EXPECT_DOUBLE_EQ(with(spare).spare_for(gib), real(spare) / 100 * with(100).spare_for(gib));
    EXPECT_DOUBLE_EQ(with(spare).young_room(gib, mib),
                     real(spare) / 100 * with(100).young_room(gib, mib));
  }
}

TEST(SpareRoom, GoesByTheSquareRootOfWhatIsInFlightWithinItsBounds) {
  constexpr RoomRule rule{.time_price = 16, .least_share = 0.25, .most_share = 3};
  EXPECT_DOUBLE_EQ(spare_room(gib, 64 * mib, rule), 2 * spare_room(gib, 16 * mib, rule));
  EXPECT_EQ(spare_room(gib, 0, rule), gib / 4);
  EXPECT_EQ(spare_room(gib, 1024 * gib, rule), 3 * gib);
}

constexpr parallel::Snapshot roomy{.capacity = 100,
                                   .used = 35,
                                   .old = 30,
                                   .old_after_full = 30,
                                   .allocated_since_full = 50,
                                   .padded_promotion = 2};

TEST(ParallelSizing, AFullCollectionIsDueWhenTheNextPromotionWouldNotFit) {
  EXPECT_FALSE(parallel::full_is_due(roomy));
  parallel::Snapshot filled = roomy;
  filled.used = filled.old = 98;
  EXPECT_TRUE(parallel::full_is_due(filled));
  parallel::Snapshot promoting = roomy;
  promoting.padded_promotion = 71;
  EXPECT_TRUE(parallel::full_is_due(promoting));
}

TEST(ParallelSizing, AnOldGenerationThatIsLargeAndLongUntracedIsCollected) {
  parallel::Snapshot heap = roomy;
  heap.allocated_since_full = 1'000'000;
  EXPECT_TRUE(parallel::full_is_due(heap));
  heap.old = heap.old_after_full = 1;
  EXPECT_FALSE(parallel::full_is_due(heap));
}

RC_GTEST_PROP(ParallelSizing, EdenIsTheLargestThatFitsWithItsReserveButNeverNothing, ()) {
  const std::size_t room = pick(0, 1U << pick(0, 10));
  const std::size_t fixed = pick(0, 10);
  const std::size_t percent = pick(0, 150);
  const auto reserve_for = [&](std::size_t eden) { return fixed + eden * percent / 100; };
  std::size_t expected = room;
  while (expected > 1 && expected + reserve_for(expected) > room) --expected;
  RC_ASSERT(largest_eden(room, reserve_for) == expected);
}

}  // namespace
}  // namespace tessera::runtime
