// Remembered sets, the refinement that feeds them, and the verifier's checks on both barriers.
#include <algorithm>

#include "tests/runtime/collectors/regional/rig.hpp"

namespace tessera::runtime::regional {
namespace {

/// Stores each cell of the table, in turn, in an old array of `length`.
Ref<Cells> make_many_references(Rig& rig, std::size_t length) {
  const Ref<Cells> many = rig.m.make_array<Field<Cell>>(length);
  for (std::size_t i = 0; i < length; ++i) many[i] = rig.table[i % rig.table->size()];
  return many;
}

TEST(RememberedSets, GoFromUntrackedToUpdatingToCompleteAndAway) {
  Rig rig;
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  EXPECT_FALSE(rig.sets.any_tracked());

  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  const std::vector<RegionIndex> chosen = rig.regions_that_are(Tracking::updating);
  ASSERT_FALSE(chosen.empty());
  EXPECT_EQ(rig.sets.bytes(), 0U);

  // A pause leaves a region alone while its set is being updated.
  ASSERT_TRUE(rig.run_to(Phase::cleanup));
  rig.m.collect(Collection::young);
  EXPECT_EQ(rig.regions_that_are(Tracking::updating), chosen);
  for (const RegionIndex region : chosen) EXPECT_GT(rig.sets.of(region).slots(), 0U);

  ASSERT_TRUE(rig.run_to(Phase::mixed));
  EXPECT_EQ(rig.regions_that_are(Tracking::complete), chosen);
  const std::size_t used = rig.statistics().used_bytes;

  rig.finish_cycle();
  EXPECT_FALSE(rig.sets.any_tracked());
  EXPECT_EQ(rig.sets.bytes(), 0U);
  EXPECT_LT(rig.statistics().used_bytes, used / 2);
}

TEST(Refinement, StopsAtTheEndOfAnArrayWhoseNewLengthIsYetToBeStored) {
  Rig rig;
  constexpr std::size_t length = 20'001;
  const Local<Cells> growing(rig.m, rig.m.make_array<Field<Cell>>(length));
  const Ref<Cell> young = rig.make_chain(1);
  growing[length - 1] = young;
  const RegionIndex head = rig.region_of(growing);
  const std::size_t bytes = rig.space[head].used;
  rig.space.lengthen_large(head, bytes + card_bytes);
  rig.sweep();
  EXPECT_EQ(rig.sets.young_slots(), 1U);
  rig.space[head].used = bytes;
}

TEST(RememberedSets, AreNotBuiltForFullRegions) {
  Rig rig;
  rig.make_sparse_regions(1);
  ASSERT_TRUE(rig.start_cycle(Phase::rebuilding));
  EXPECT_FALSE(rig.sets.any_tracked());
  EXPECT_EQ(rig.space.recording, Recording::nothing);
  EXPECT_FALSE(rig.run_to(Phase::mixed));
}

TEST(RememberedSets, AreDroppedAtCleanupIfNoMixedPhaseIsWorthIt) {
  Rig rig("heap=16M");
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(Phase::cleanup));
  const std::vector<RegionIndex> chosen = rig.regions_that_are(Tracking::updating);
  ASSERT_GT(chosen.size(), 1U);
  // The garbage in the one region that stays tracked is too little for this heap to mind.
  rig.stopped([&](Pause& /*pause*/) {
    for (const RegionIndex region : std::span(chosen).subspan(1)) rig.sets.untrack(region);
  });
  EXPECT_GT(rig.sets.bytes(), 0U);
  EXPECT_FALSE(rig.run_to(Phase::mixed));
  EXPECT_EQ(rig.sets.bytes(), 0U);
  EXPECT_EQ(rig.space.recording, Recording::nothing);
}

TEST(RememberedSets, AreDroppedAtTheMemoryLimitAndTheirRegionsStay) {
  Rig rig("heap=4M");
  rig.make_sparse_regions(16);
  const std::size_t length = rig.sets.limit() / sizeof(std::uint32_t) * 3 / 2;
  const Root<Cells> many(rig.m, make_many_references(rig, length));
  const Picture before = picture_of(many);
  ASSERT_TRUE(rig.start_cycle(Phase::rebuilding));
  std::vector<RegionIndex> dropped = rig.regions_that_are(Tracking::updating);
  ASSERT_TRUE(rig.run_to(Phase::cleanup));
  EXPECT_LE(rig.sets.bytes(), rig.sets.limit());
  EXPECT_TRUE(rig.sets.any_tracked());
  std::erase_if(dropped, [&](RegionIndex region) { return rig.sets.is_tracked(region); });
  ASSERT_FALSE(dropped.empty());

  rig.finish_cycle();
  EXPECT_GT(rig.statistics().mixed_collections, 0U);
  for (const RegionIndex region : dropped) EXPECT_EQ(rig.space[region].kind, RegionKind::old);
  EXPECT_TRUE(picture_of(many) == before);
}

TEST(RememberedSets, OfOtherRegionsOutlastThatOfAPopularObject) {
  Rig rig("heap=4M");
  rig.make_sparse_regions(16);
  const Root<Cells> many(rig.m, rig.m.make_array<Field<Cell>>(rig.sets.limit() / 2));
  ASSERT_TRUE(rig.start_cycle(Phase::rebuilding));
  std::vector<RegionIndex> others = rig.regions_that_are(Tracking::updating);
  const Ref<Cell> popular = rig.table[rig.find_candidate(rig.table->size() / 2)];
  std::ranges::fill(*many, popular);
  std::erase(others, rig.region_of(popular));
  ASSERT_TRUE(rig.run_to(Phase::mixed));
  EXPECT_EQ(rig.regions_that_are(Tracking::complete), others);
}

struct Numbered {
  Field<Cell> cell;
  Word number;
  static constexpr auto fields = tessera::fields<Numbered>(&Numbered::cell);
};

TEST(RememberedSets, ForgetTheSlotsOfARegionThatRemarkFrees) {
  Rig rig;
  Root<Cells> doomed(rig.m, rig.m.make_array<Field<Cell>>(large_length - 2));
  rig.m.collect(Collection::full);  // After which no young pause can free it.
  const Root<Cell> young(rig.m, rig.make_cell());
  rig.m.collect(Collection::young);
  const RegionIndex region = rig.region_of(doomed);
  doomed[1] = young;
  doomed = nullptr;
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  rig.sweep();
  ASSERT_EQ(rig.sets.young_slots(), 1U);
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));

  // The slot now holds a number that looks like a young reference.
  const Word number = detail::Raw::word(young);
  const Root<Array<Numbered>> numbers(rig.m, rig.m.make_array<Numbered>(large_length / 2 - 1));
  numbers[0].number = number;
  ASSERT_EQ(rig.region_of(numbers), region);
  rig.m.collect(Collection::young);
  EXPECT_NE(detail::Raw::word(young), number);
  EXPECT_EQ(numbers[0].number, number);
}

TEST(Refinement, TurnsCardsIntoSlotsThatKeepYoungObjects) {
  Rig rig;
  rig.make_sparse_regions(16);
  for (std::size_t i = 0; i < rig.table->size(); ++i) {
    const Ref<Cell> young = rig.make_cell();
    rig.table[i]->other = young;
  }
  const Picture before = picture_of(rig.table);
  rig.sweep();
  EXPECT_EQ(rig.sets.young_slots(), rig.table->size());
  EXPECT_EQ(dirty_cards(rig, rig.space.cards()), 0U);
  EXPECT_EQ(dirty_cards(rig, *rig.space.swapped_cards()), 0U);

  // The barrier has followed the swap. Storing again makes a duplicate, and null a stale entry.
  rig.table[0]->other = rig.table[0]->other;
  EXPECT_EQ(dirty_cards(rig, rig.space.cards()), 1U);
  rig.sweep();
  rig.table[1]->any = rig.table[1]->other;
  rig.table[1]->other = nullptr;
  rig.m.collect(Collection::young);
  rig.table[1]->other = rig.table[1]->any.as<Cell>();
  EXPECT_EQ(rig.sets.young_slots(), 0U);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST(Refinement, AddsStoresToTheSetsOfTrackedRegionsAlone) {
  Rig rig;
  rig.make_sparse_regions(16);
  const Root<Cells> holder(rig.m, rig.m.make_array<Field<Cell>>(large_length));
  ASSERT_TRUE(rig.start_cycle(Phase::mixed));
  ASSERT_EQ(dirty_cards(rig, rig.space.cards()), 0U);
  rig.table[0]->any = holder;
  EXPECT_EQ(dirty_cards(rig, rig.space.cards()), 0U);

  const std::size_t entry = rig.find_candidate();
  const RegionIndex region = rig.region_of(rig.table[entry]);
  const std::size_t slots = rig.sets.of(region).slots();
  holder[0] = rig.table[entry];
  EXPECT_EQ(dirty_cards(rig, rig.space.cards()), 1U);
  rig.sweep();
  EXPECT_EQ(dirty_cards(rig, rig.space.cards()), 0U);
  EXPECT_EQ(rig.sets.of(region).slots(), slots + 1);
  rig.finish_cycle();
  EXPECT_NE(rig.region_of(rig.table[entry]), region);
  EXPECT_TRUE(holder[0] == rig.table[entry]);
}

TEST(Refinement, LeavesYoungReferencesToTheirCardsAtTheMemoryLimit) {
  Rig rig;
  const Root<Cells> many(rig.m, rig.m.make_array<Field<Cell>>(rig.sets.limit() / 2));
  const Ref<Cell> young = rig.make_cell();
  std::ranges::fill(*many, young);
  const Picture before = picture_of(many);
  rig.sweep();
  EXPECT_LE(rig.sets.bytes(), rig.sets.limit());
  EXPECT_GT(rig.sets.young_slots(), 0U);
  EXPECT_GT(dirty_cards(rig, rig.space.cards()), 0U);
  rig.m.collect(Collection::young);
  EXPECT_TRUE(picture_of(many) == before);
}

/// Starts a sweep, and pauses as soon after its swap as can be. Returns whether it had cards left.
bool interrupt_a_sweep(Rig& rig) {
  rig.collector.refinement().request(1, 0);
  // The sweep holds the turn until this thread has answered its handshake.
  const MutatorThread& thread = *MutatorThread::current();
  EXPECT_TRUE(test::eventually([&] { return (thread.flags & MutatorThread::handshake) != 0; }));
  return rig.m.blocking([&] {
    const Safepoints::Turn turn = rig.runtime.safepoints.take_turn();
    rig.runtime.suspension.begin();
    const std::size_t left = dirty_cards(rig, *rig.space.swapped_cards());
    const Pause pause(rig.collector, turn, "explicit");
    EXPECT_EQ(dirty_cards(rig, *rig.space.swapped_cards()), 0U);
    EXPECT_GE(dirty_cards(rig, rig.space.cards()), left);
    return left != 0;
  });
}

TEST(Refinement, HandsItsCardsBackToAPauseThatInterruptsIt) {
  Rig rig;
  const Root<Cells> many(rig.m, rig.m.make_array<Field<Cell>>(16 * large_length));
  // Nothing holds a sweep halfway, so every round is checked until one has been caught there.
  EXPECT_TRUE(test::eventually([&] {
    const Local<Cell> young(rig.m, rig.make_cell());
    std::ranges::fill(*many, young);
    const bool caught = interrupt_a_sweep(rig);
    EXPECT_TRUE(rig.collector.refinement().is_idle());
    rig.m.collect(Collection::young);
    EXPECT_TRUE(std::ranges::all_of(*many, [&](const auto& each) { return each == young; }));
    return caught;
  }));
}

class Verifier : public ::testing::Test {
 protected:
  Verifier() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  enum class Barrier : bool { missing, present };

  static void store(Field<Cell>& field, Ref<Cell> value, Barrier barrier) {
    if (barrier == Barrier::present) {
      field = value;
    } else {
      __atomic_store_n(reinterpret_cast<Word*>(&field), detail::Raw::word(value), __ATOMIC_RELAXED);
    }
  }

  static void overwrite_while_marking(Barrier barrier) {
    Rig rig;
    rig.make_sparse_regions(16);
    for (Field<Cell>& cell : *rig.table) cell->link = nullptr;
    ASSERT_TRUE(rig.start_cycle(Phase::marking));
    const Local<Cell> moved(rig.m, rig.table[5]);
    store(rig.table[5], nullptr, barrier);
    ASSERT_TRUE(rig.run_to(Phase::cleanup));
  }

  static void refer_to_a_candidate(Barrier barrier) {
    Rig rig;
    rig.make_sparse_regions(16);
    const Root<Cells> holder(rig.m, rig.m.make_array<Field<Cell>>(large_length));
    ASSERT_TRUE(rig.start_cycle(Phase::mixed));
    store(holder[0], rig.table[rig.find_candidate()], barrier);
    rig.m.collect(Collection::young);
  }

  static void refer_to_a_watched_object(Barrier barrier) {
    Rig rig;
    const Root<Cells> holder(rig.m, rig.m.make_array<Field<Cell>>(large_length));
    const Ref<Cells> large = rig.m.make_array<Field<Cell>>(large_length);
    store(holder[0], detail::Raw::ref<Cell>(detail::Raw::word(large)), barrier);
    rig.m.collect(Collection::young);
  }

  static void remember_a_young_slot() {
    Rig rig;
    const Word young = detail::Raw::word(rig.make_cell());
    RememberedSets::Writer(rig.sets).add_young(Address(young + word_bytes));
    rig.m.collect(Collection::young);
  }
};

TEST_F(Verifier, CatchesAMissingSnapshotBarrier) {
  overwrite_while_marking(Barrier::present);
  EXPECT_DEATH(overwrite_while_marking(Barrier::missing), "verify: marked: ");
}

TEST_F(Verifier, CatchesAMissingBarrierForACandidate) {
  refer_to_a_candidate(Barrier::present);
  EXPECT_DEATH(refer_to_a_candidate(Barrier::missing), "verify: complete-set: ");
}

TEST_F(Verifier, CatchesAMissingBarrierForAWatchedObject) {
  refer_to_a_watched_object(Barrier::present);
  EXPECT_DEATH(refer_to_a_watched_object(Barrier::missing), "verify: watched: ");
}

TEST_F(Verifier, CatchesAnEntryOutsideTheOldGeneration) {
  EXPECT_DEATH(remember_a_young_slot(), "verify: valid-entries: ");
}

}  // namespace
}  // namespace tessera::runtime::regional
