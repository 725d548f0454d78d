// Marking, what starts it, what it frees, and the pacing that goes with it.
#include <algorithm>
#include <thread>

#include "tests/runtime/collectors/regional/rig.hpp"
#include "tests/support/lists.hpp"

namespace tessera::runtime::regional {
namespace {

Ref<Cell> last_of(Ref<Cell> chain) {
  while (chain->link) chain = chain->link;
  return chain;
}

TEST(Marking, FindsWhatMovesBehindItAtEveryStep) {
  Rig rig;
  rig.table = rig.m.make_array<Field<Cell>>(1);
  const Ref<Cell> chain = rig.make_chain(2000);
  rig.table[0] = chain;
  const Ref<Cell> hidden = rig.make_chain(100);
  last_of(rig.table[0])->other = hidden;
  rig.m.collect(Collection::full);
  ASSERT_TRUE(rig.start_cycle(Phase::marking));

  std::size_t moves = 0;
  for (rig.help(1); !rig.is_marked(last_of(rig.table[0])); rig.help(1), ++moves) {
    const Ref<Cell> scanned = rig.table[0];
    const Ref<Cell> unscanned = last_of(scanned);
    const Ref<Cell> moved = unscanned->other;
    ASSERT_TRUE(rig.is_marked(scanned));
    ASSERT_FALSE(rig.is_marked(moved));
    unscanned->other = moved->link;
    moved->link = scanned->other;
    scanned->other = moved;
  }
  EXPECT_GT(moves, 1U);
  const Picture before = picture_of(rig.table);
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  EXPECT_TRUE(rig.is_marked(rig.table[0]->other));
  rig.finish_cycle();
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST(Marking, TakesFullBuffersAndThoseOfThreadsThatHaveEnded) {
  Rig rig;
  rig.make_sparse_regions(2);
  for (Field<Cell>& cell : *rig.table) cell->link = nullptr;
  const Picture before = picture_of(rig.table);
  ASSERT_TRUE(rig.start_cycle(Phase::marking));
  Root<Cells> young(rig.m, rig.m.make_array<Field<Cell>>(rig.table->size()));
  rig.m.blocking([&] {
    std::thread([&] {
      const Mutator passing(rig.heap);
      for (std::size_t i = 0; i < young->size(); ++i) {
        young[i] = rig.table[i];
        rig.table[i] = nullptr;
      }
    }).join();
  });
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  for (const Field<Cell>& cell : *young) ASSERT_TRUE(rig.is_marked(cell));
  rig.finish_cycle();
  EXPECT_TRUE(picture_of(young) == before);
}

TEST(Marking, TracesAllThatIsSavedJustBeforeRemarkHoweverShortTheGoal) {
  Rig rig("pause=100us");
  Root<Cell> chain(rig.m, rig.make_chain(4000));
  rig.m.collect(Collection::full);
  // Nothing old moves before the mixed phase, so the word stays good without being a root.
  std::array saved{detail::Raw::word(chain)};
  chain = nullptr;
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  chain = detail::Raw::ref<Cell>(saved[0]);
  ASSERT_FALSE(rig.is_marked(chain));
  rig.cycle.keep_alive(saved);
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  EXPECT_TRUE(rig.is_marked(last_of(chain)));
  EXPECT_EQ(rig.statistics().live_bytes, 4000 * cell_bytes);
}

TEST(Marking, FreesWhollyDeadRegionsAtRemarkWithoutCopying) {
  Rig rig;
  Root<Cell> chain(rig.m, rig.make_chain(8 * region_bytes / cell_bytes));
  Root<Cells> large(rig.m, rig.m.make_array<Field<Cell>>(2 * large_length));
  const Root<Cell> kept(rig.m, rig.make_cell());
  rig.m.collect(Collection::full);
  chain = nullptr;
  large = nullptr;
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  const Statistics before = rig.statistics();
  EXPECT_GE(before.used_bytes, 11 * region_bytes);
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  EXPECT_EQ(rig.statistics().used_bytes, region_bytes);
  EXPECT_EQ(rig.statistics().copied_bytes, before.copied_bytes);
  EXPECT_EQ(rig.statistics().live_bytes, cell_bytes);
}

TEST(Marking, LeavesWhatDiesAfterTheSnapshotToTheNextCycle) {
  Rig rig;
  Root<Cells> before(rig.m, rig.m.make_array<Field<Cell>>(large_length));
  rig.m.collect(Collection::full);
  ASSERT_TRUE(rig.start_cycle(Phase::marking));
  before = nullptr;
  rig.m.make_array<Field<Cell>>(large_length);
  rig.finish_cycle();
  EXPECT_EQ(rig.statistics().used_bytes, 4 * region_bytes);
  ASSERT_TRUE(rig.start_cycle(Phase::rebuilding));
  EXPECT_EQ(rig.statistics().used_bytes, 0U);
}

TEST(Marking, ScrubsTheDeadWhileTheirCardsAreScanned) {
  Rig rig;
  rig.make_sparse_regions(4);
  for (Field<Cell>& cell : *rig.table) cell->link = nullptr;
  // Half of the cells die with a young reference, and with one to a region that remark will free.
  const Ref<Cells> doomed = rig.m.make_array<Field<Cell>>(large_length);
  for (std::size_t i = 1; i < rig.table->size(); i += 2) rig.table[i]->any = doomed;
  const Root<Cell> young(rig.m, rig.make_cell());
  for (std::size_t i = 0; i < rig.table->size(); ++i) {
    rig.table[i]->other = young;
    if (i % 2 == 1) rig.table[i] = nullptr;
  }
  const Picture before = picture_of(rig.table);
  ASSERT_TRUE(rig.start_cycle(Phase::rebuilding));
  for (int i = 0; i < 4; ++i) {
    rig.help(7);
    rig.sweep();
    rig.help(7);
    rig.m.collect(Collection::young);
  }
  ASSERT_TRUE(rig.run_to(Phase::clearing));

  std::size_t cells = 0;
  rig.stopped([&](Pause& /*pause*/) {
    rig.space.for_each_region([&](RegionIndex at, const Region& region) {
      const Address from = rig.space.address_of(rig.space.geometry.start(at));
      for_each_object(from, from + region.used, [&](const Object& object) {
        cells += object.has_slots() && object.bytes == cell_bytes ? 1U : 0U;
      });
    });
  });
  EXPECT_EQ(cells, before.cells.size());
  rig.finish_cycle();
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST(Cycle, EachPauseAndConcurrentPhaseGivesAnEventInOrder) {
  Rig rig;
  rig.make_sparse_regions(16);
  std::vector<Event> events = events_of(rig, [&] {
    ASSERT_TRUE(rig.start_cycle());
    rig.finish_cycle();
  });
  std::erase_if(events, [](const Event& event) { return event.kind == Event::Kind::phase; });
  constexpr std::array names{"concurrent start",  "scan root regions", "mark",        "remark",
                             "scrub and rebuild", "cleanup",           "clear marks", "mixed"};
  ASSERT_GE(events.size(), names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(events[i].name, names[i]);
    EXPECT_EQ(events[i].cause, i == 0 ? "explicit" : "marking cycle");
    const bool concurrent = i == 1 || (i != 0 && i % 2 == 0);
    EXPECT_EQ(events[i].kind, concurrent ? Event::Kind::concurrent : Event::Kind::pause);
    EXPECT_EQ(events[i].id == events[0].id, concurrent || i == 0) << names[i];
  }
  EXPECT_EQ(rig.statistics().marking_cycles, 1U);
}

TEST(Cycle, StartsByItselfBeforePromotionFillsTheHeap) {
  Rig rig("young=128K,tenuring=0");
  Root<Cell> chain;
  while (rig.cycle.phase() == Phase::idle) {
    chain = rig.make_chain(region_bytes / cell_bytes);
    rig.m.collect(Collection::young);
    ASSERT_LT(rig.statistics().used_bytes, rig.runtime.options.heap - region_bytes);
  }
  EXPECT_EQ(rig.statistics().full_collections, 0U);
}

TEST(LargeObjects, FitWhereverTheFreeRegionsAre) {
  Rig rig;
  std::vector<Root<Bytes>> arrays(28);
  for (Root<Bytes>& each : arrays)
    each = rig.m.make_array<std::byte>(region_bytes - 64, std::byte{7});
  std::erase_if(arrays, [&](const auto& each) { return index(rig.region_of(each)) % 2 == 0; });
  const Ref<Bytes> large = rig.m.make_array<std::byte>(16 * region_bytes - 64);
  EXPECT_EQ(std::ranges::count(*large, std::byte{0}), std::ssize(*large));
  std::ranges::fill(*large, std::byte{9});
  for (const Root<Bytes>& each : arrays) {
    EXPECT_EQ(std::ranges::count(*each, std::byte{7}), std::ssize(*each));
  }
  EXPECT_EQ(rig.statistics().full_collections, 0U);
  EXPECT_EQ(rig.statistics().copied_bytes, 0U);
}

TEST(LargeObjects, WithoutReferencesDieAtTheFirstYoungPauseHoweverOld) {
  Rig rig;
  const Root<Cell> holder(rig.m, rig.make_cell());
  rig.m.collect(Collection::full);
  const Ref<Bytes> bytes = rig.m.make_array<std::byte>(3 * region_bytes - 64);
  holder->any = bytes;
  for (unsigned i = 0; i <= Header::max_age; ++i) rig.m.collect(Collection::young);
  EXPECT_EQ(rig.statistics().used_bytes, 4 * region_bytes);
  holder->any = nullptr;
  rig.m.collect(Collection::young);
  EXPECT_EQ(rig.statistics().used_bytes, region_bytes);
  EXPECT_EQ(rig.statistics().marking_cycles, 0U);
}

TEST(LargeObjects, WithReferencesThatOutliveAPauseStartTheCycleThatFreesThem) {
  Rig rig("tenuring=0");
  rig.lift_budget();
  const std::vector<Event> events = events_of(rig, [&] {
    std::vector<Root<Cells>> held;
    while (rig.statistics().pauses == 0)
      held.emplace_back(rig.m, rig.m.make_array<Field<Cell>>(large_length));
  });
  const auto first = std::ranges::find(events, Event::Kind::pause, &Event::kind);
  ASSERT_NE(first, events.end());
  EXPECT_EQ(first->name, "concurrent start");
  EXPECT_EQ(first->cause, "large allocation");
  rig.finish_cycle();
  ASSERT_TRUE(rig.start_cycle());  // They were alive when the first began.
  rig.finish_cycle();
  EXPECT_EQ(rig.statistics().used_bytes, 0U);
}

TEST(LargeObjects, ThatAPauseReclaimsStartNoCycle) {
  Rig rig;
  const Root<Cell> old(rig.m, rig.make_cell());
  rig.m.collect(Collection::full);
  rig.lift_budget();
  const std::vector<Event> events = events_of(rig, [&] {
    for (int i = 0; i < 32; ++i) rig.m.make_array<std::byte>(2 * region_bytes - 64);
    for (int i = 0; i < 32; ++i) rig.m.make_array<Field<Cell>>(large_length);
  });
  EXPECT_GT(count_named(events, "young"), 0U);
  EXPECT_EQ(count_named(events, "concurrent start"), 0U);
  EXPECT_EQ(count_named(events, "full"), 0U);
}

TEST(LargeObjects, ThatOnlyDeadOldObjectsHoldAreFreedByCycles) {
  Rig rig("tenuring=0");
  for (std::size_t i = 0; i < 3 * rig.space.frames.limit(); ++i) {
    const Local<Cell> holder(rig.m, rig.make_cell());
    const Ref<Bytes> bytes = rig.m.make_array<std::byte>(region_bytes - 64);
    holder->any = bytes;
    rig.m.collect(Collection::young);
    rig.finish_cycle();
  }
  EXPECT_GT(rig.statistics().marking_cycles, 0U);
  EXPECT_EQ(rig.statistics().full_collections, 0U);
}

TEST(LargeObjects, ThatWasteHalfOfTheirRegionsStartNoFutileCycle) {
  Rig rig;
  std::vector<Root<Cells>> arrays;
  while (arrays.size() + 3 < rig.space.frames.limit()) {
    arrays.emplace_back(rig.m, rig.m.make_array<Field<Cell>>(large_length / 2));
  }
  rig.m.collect(Collection::full);
  rig.m.collect(Collection::young);
  EXPECT_EQ(rig.cycle.phase(), Phase::idle);
}

/// Adds live cells until `done()`, or a full collection. It adds many between looks, since a thread
/// that is slow enough is never paced.
template <class Done>
void grow_until(Rig& rig, Done done) {
  Local<Cell> chain(rig.m);
  const std::uint64_t before = rig.statistics().full_collections;
  while (!done() && rig.statistics().full_collections == before) {
    const Ref<Cell> cells = rig.make_chain(64);
    cells->other = chain;
    chain = cells;
  }
}

TEST(Pacing, AThreadThatOutrunsTheCycleDoesItsWorkBeforeMemoryRunsOut) {
  Rig rig("young=128K,tenuring=0");
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(Phase::marking));
  EXPECT_EQ(runtime::held_back_of(rig.statistics().delays).count(), 0);
  grow_until(rig, [&] { return rig.is_marked(rig.table[0]); });
  EXPECT_EQ(rig.statistics().full_collections, 1U);
  EXPECT_EQ(rig.cycle.phase(), Phase::marking);
  EXPECT_GT(runtime::held_back_of(rig.statistics().delays).count(), 0);
}

TEST(Pacing, CostsNothingWhileNoCycleRuns) {
  Rig rig("young=128K");
  test::make_garbage(rig.m, 2 * rig.runtime.options.heap);
  EXPECT_GT(rig.statistics().young_collections, 0U);
  EXPECT_EQ(runtime::held_back_of(rig.statistics().delays).count(), 0);
}

TEST(Pacing, GivesWayToAFullCollectionIfTheCycleNeverEnds) {
  Rig rig("young=128K,tenuring=0");
  rig.make_sparse_regions(16);
  const Picture before = picture_of(rig.table);
  ASSERT_TRUE(rig.start_cycle(Phase::marking));
  grow_until(rig, [] { return false; });
  EXPECT_EQ(rig.statistics().marking_cycles, 0U);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

}  // namespace
}  // namespace tessera::runtime::regional
