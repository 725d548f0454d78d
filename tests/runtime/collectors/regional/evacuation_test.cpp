// Optional regions, and running out of room at each step of each kind of evacuation.
#include <algorithm>

#include "tests/runtime/collectors/regional/rig.hpp"
#include "tests/support/lists.hpp"

namespace tessera::runtime::regional {
namespace {

/// Gives every other cell of the table a young one, which refers to the old and the young.
void add_young_cells(Rig& rig) {
  const std::size_t count = rig.table->size();
  for (std::size_t i = 0; i < count; i += 2) {
    const Ref<Cell> young = rig.make_cell();
    young->link = rig.table[(i + count / 2 + 1) % count];
    young->other = rig.table[i / 4 * 2]->other;
    rig.table[i]->other = young;
  }
}

TEST(OptionalRegions, AreEvacuatedIntoWhatTheFirstRoundFrees) {
  Rig rig;
  rig.make_sparse_regions(4);
  const Picture before = picture_of(rig.table);
  ASSERT_TRUE(rig.start_cycle(Phase::mixed));
  rig.lift_budget();
  while (rig.space.frames.used() + 2 < rig.space.frames.limit()) test::make_garbage(rig.m, kib);
  const std::vector<Event> events = events_of(rig, [&] { rig.m.collect(Collection::young); });
  EXPECT_GT(count_named(events, "evacuate optional regions"), 0U);
  EXPECT_EQ(rig.statistics().mixed_collections, 1U);
  EXPECT_FALSE(rig.sets.any_tracked());
  EXPECT_TRUE(picture_of(rig.table) == before);
}

/// Runs one pause of `rounds`, which share the complete regions, with room for `pieces` in the
/// last. Returns whether that was too little.
bool evacuate(Rig& rig, std::size_t rounds, std::ptrdiff_t pieces) {
  const std::vector<RegionIndex> old = rig.regions_that_are(Tracking::complete);
  Evacuator& evacuator = rig.collector.evacuator();
  bool failed = false;
  while (rig.space.frames.grow(numa::Node{})) {
  }
  rig.stopped([&](Pause& pause) {
    rig.runtime.allocator.close_eden();
    for (std::size_t round = 0; round < rounds; ++round) {
      // Survivors of one pause are promoted, and newer cells stay young.
      EvacuationPlan plan{.regions = {},
                          .tenuring_threshold = 1,
                          .survivor_bytes = region_bytes,
                          .workers = rig.runtime.options.workers,
                          .may_continue = round + 1 < rounds};
      rig.space.for_each_region([&](RegionIndex at, const Region& region) {
        if (round == 0 && region.is_young()) plan.regions.push_back({at, Fate::copied});
      });
      for (std::size_t i = round; i < old.size(); i += rounds)
        plan.regions.push_back({old[i], Fate::copied});
      if (!plan.may_continue) evacuator.ration_room(pieces);
      failed = (round == 0 ? evacuator.evacuate(pause, plan) : evacuator.evacuate_more(pause, plan))
                   .failed;
    }
    evacuator.ration_room(std::nullopt);
  });
  return failed;
}

TEST(MixedPhase, GoesOnWatchingALargeObjectInTheRegionOfAnEvacuatedCandidate) {
  Rig rig;
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(Phase::mixed));
  const std::vector<RegionIndex> evacuated = rig.regions_that_are(Tracking::complete);
  ASSERT_FALSE(evacuate(rig, 1, PTRDIFF_MAX));
  Root<Cells> large(rig.m, rig.m.make_array<Field<Cell>>(large_length * 3 / 4));
  const RegionIndex head = rig.region_of(large);
  ASSERT_EQ(std::ranges::count(evacuated, head), 1);
  rig.finish_cycle();
  EXPECT_FALSE(rig.sets.any_tracked());
  rig.table[0]->any = large;
  large = nullptr;
  rig.m.collect(Collection::young);
  EXPECT_EQ(rig.space[head].kind, RegionKind::large_old);
}

/// The parameter is the number of workers.
class EvacuationFailure : public ::testing::TestWithParam<int> {
 protected:
  /// Tries each ration of room, from none until one is enough, in a new heap held at `phase`.
  static void fail_at_each_step(Phase phase, std::size_t rounds) {
    std::ptrdiff_t pieces = 0;
    for (bool failed = true; failed && !HasFailure(); ++pieces) {
      SCOPED_TRACE("with room for " + std::to_string(pieces) + " pieces");
      Rig rig("workers=" + std::to_string(GetParam()));
      rig.make_sparse_regions(96);
      add_young_cells(rig);
      ASSERT_TRUE(rig.start_cycle(phase));
      // Some references are found through sets, and some through cards.
      rig.sweep();
      add_young_cells(rig);
      const Picture before = picture_of(rig.table);

      failed = evacuate(rig, rounds, pieces);
      EXPECT_TRUE(picture_of(rig.table) == before);
      rig.m.collect(Collection::young);
      rig.finish_cycle();
      EXPECT_TRUE(picture_of(rig.table) == before);
      EXPECT_EQ(rig.statistics().full_collections, 1U);
    }
    EXPECT_GT(pieces, 3);
  }
};

INSTANTIATE_TEST_SUITE_P(Workers, EvacuationFailure, ::testing::Values(1, 3),
                         ::testing::PrintToStringParamName());

TEST_P(EvacuationFailure, OfAYoungPauseWhileMarkingLosesNothing) {
  fail_at_each_step(Phase::marking, 1);
}

TEST_P(EvacuationFailure, OfAYoungPauseWhileRebuildingLosesNothing) {
  fail_at_each_step(Phase::rebuilding, 1);
}

TEST_P(EvacuationFailure, OfAMixedPauseLosesNothing) { fail_at_each_step(Phase::mixed, 1); }

TEST_P(EvacuationFailure, OfAnOptionalRoundLosesNothing) { fail_at_each_step(Phase::mixed, 3); }

TEST(MixedPhase, EndsEvenIfNothingCanBeCopied) {
  Rig rig;
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(Phase::mixed));
  add_young_cells(rig);
  const Picture before = picture_of(rig.table);
  const Statistics earlier = rig.statistics();
  rig.collector.evacuator().ration_room(0);
  rig.finish_cycle();
  EXPECT_GT(rig.statistics().mixed_collections, 0U);
  EXPECT_EQ(rig.statistics().copied_bytes, earlier.copied_bytes);
  EXPECT_EQ(rig.statistics().full_collections, earlier.full_collections);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST(MixedPhase, LeavesNoDirtyCardBeyondWhatAFailedRegionKeeps) {
  Rig rig;
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(Phase::mixed));
  const Ref<Cell> young = rig.make_cell();
  for (std::size_t i = 0; i < rig.table->size(); ++i) {
    rig.table[i]->link = young;
    if (i % 16 != 4) rig.table[i] = nullptr;
  }
  rig.collector.evacuator().ration_room(0);
  rig.m.collect(Collection::young);
  ASSERT_EQ(rig.statistics().mixed_collections, 1U);
  rig.sweep();
  EXPECT_EQ(dirty_cards(rig, *rig.space.swapped_cards()), 0U);
}

}  // namespace
}  // namespace tessera::runtime::regional
