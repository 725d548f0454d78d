// What mutators meet while objects are moving.
#include <algorithm>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

TESSERA_GENERATION_SUITE(Relocation);

TEST_P(Relocation, AMutatorMovesAnUnmovedObjectItselfAndHealsTheSlot) {
  HeldCycles held;
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  const Offset before = held.offset_of(table[middle].load());
  held.start(GetParam(), Step::relocating);
  ASSERT_TRUE(held.is_stale(table[middle]));

  const Offset after = held.offset_of(table[middle].load());
  EXPECT_NE(&held.region_of(after), &held.region_of(before));
  EXPECT_FALSE(held.is_stale(table[middle]));
  EXPECT_TRUE(held.is_stale(table[middle + kept_every]));
  table[middle].load()->next = table[0].load();

  held.finish();
  EXPECT_EQ(held.offset_of(table[middle].load()), after);
  EXPECT_TRUE(table[middle].load()->next == table[0].load());
  EXPECT_TRUE(is_whole(table));
}

TEST_P(Relocation, EqualityExchangeAndCompareExchangeIgnoreColours) {
  HeldCycles held;
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  for (const std::size_t alias : {1U, 2U, 3U, 5U}) table[alias].store(table[middle].load());
  held.start(GetParam(), Step::relocating);
  const Ref<Node> node = table[middle].load();
  const Ref<Node> other = table[0].load();
  for (const std::size_t alias : {1U, 2U, 3U, 5U}) ASSERT_TRUE(held.is_stale(table[alias]));

  EXPECT_TRUE(table[1] == node);
  EXPECT_TRUE(table[2].exchange(other) == node);
  Ref<Node> expected = node;
  EXPECT_TRUE(table[3].compare_exchange(expected, other));
  expected = other;
  EXPECT_FALSE(table[5].compare_exchange(expected, nullptr));
  EXPECT_TRUE(expected == node);

  held.finish();
  EXPECT_EQ(table[2].load()->value, 0U);
  EXPECT_EQ(table[3].load()->value, 0U);
  EXPECT_EQ(table[5].load()->value, middle);
}

TEST_P(Relocation, AnEmptiedRegionIsReusedWhileReferencesToItAreStillStale) {
  HeldCycles held("heap=1M,young=1M,pretouch=on");
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  const Offset before = held.offset_of(table[middle].load());
  held.start(GetParam(), Step::relocating);
  held.finish();
  ASSERT_EQ(held.region_of(before).kind, runtime::RegionKind::free);

  const auto frames = held.take_frames(0);
  for (const runtime::Frame frame : frames) {
    const runtime::Geometry& geometry = held.space.geometry;
    std::fill_n(memory_at(geometry.address(geometry.start(home_of(frame)), runtime::Colour::plain)),
                geometry.region_bytes() / barriers::word_bytes, 0xDEAD'DEAD'DEAD'DEA8);
  }
  EXPECT_TRUE(held.is_stale(table[middle]));
  EXPECT_TRUE(is_whole(table));
  held.give_back(frames);
}

TEST_P(Relocation, WithNoFreeRegionOneIsCompactedInPlaceAndTakesInTheRest) {
  HeldCycles held("pretouch=on");
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  const Offset before = held.offset_of(table[middle].load());
  held.start(GetParam(), Step::relocating);
  const auto frames = held.take_frames(0);

  const Offset after = held.offset_of(table[middle].load());
  EXPECT_EQ(&held.region_of(after), &held.region_of(before));
  EXPECT_LT(after, before);
  held.finish();
  EXPECT_LT(held.space.frames.used(), held.space.frames.limit());
  held.give_back(frames);
  shake(held.m);
  EXPECT_TRUE(is_whole(table));
}

TEST_P(Relocation, APinTakenAfterSelectionKeepsItsRegionInPlace) {
  HeldCycles held;
  Mutator& m = held.m;
  const Local<Array<char>> buffer(m, m.make_array<char>(100));
  if (GetParam() == Generation::old) m.collect();

  // With no pin it moves.
  const Offset first = held.offset_of(buffer.get());
  held.start(GetParam(), Step::relocate_start);
  held.finish();
  const Offset second = held.offset_of(buffer.get());
  ASSERT_NE(second, first);
  ASSERT_EQ(held.region_of(second).is_old(), GetParam() == Generation::old);

  held.start(GetParam(), Step::relocate_start);
  const Pin pin(m, buffer);
  held.finish();
  EXPECT_EQ(held.offset_of(buffer.get()), second);
  std::ranges::fill(pin.bytes(), std::byte{'p'});
  EXPECT_EQ(std::ranges::count(*buffer, 'p'), 100);
}

TEST(Promotion, ADenseRegionBecomesOldInPlaceAndItsYoungReferencesAreRemembered) {
  HeldCycles held("tenuring=0");
  const Local<Table> table(held.m, make_dense(held.m));
  const Offset before = held.offset_of(table[middle].load());
  held.start(Generation::young, Step::relocate_start);
  add_children(held.m, table, 1);  // Their parents are young, so no card is dirtied.
  EXPECT_TRUE(held.region_of(before).is_young());
  held.finish();

  EXPECT_TRUE(held.region_of(before).is_old());
  EXPECT_EQ(held.offset_of(table[middle].load()), before);
  EXPECT_LT(held.heap.statistics().copied_bytes, 64 * kib);
  shake(held.m);
  EXPECT_TRUE(is_whole(table, 1));
}

TEST(Generations, YoungCyclesGoOnWhileAnOldOneIsHeldAtEachStep) {
  HeldCycles held;
  const Local<Table> table(held.m, make_sparse(held.m, Generation::old));
  held.start(Generation::old, Step::marking);
  const std::uint64_t old_cycles = held.heap.statistics().marking_cycles;
  std::size_t round = 0;
  for (const Step step :
       {Step::marking, Step::mark_end, Step::selecting, Step::relocate_start, Step::relocating}) {
    held.go_to(step);
    const std::uint64_t young_cycles = held.heap.statistics().young_collections;
    add_children(held.m, table, ++round);
    held.m.collect(Collection::young);
    held.m.collect(Collection::young);
    EXPECT_GE(held.heap.statistics().young_collections, young_cycles + 2);
    EXPECT_EQ(held.collector.cycles().step(Generation::old), step);
    EXPECT_TRUE(is_whole(table, round));
  }
  held.finish();
  EXPECT_EQ(held.heap.statistics().marking_cycles, old_cycles + 1);
  shake(held.m);
  EXPECT_TRUE(is_whole(table, round));
}

TEST(Generations, AYoungMarkingFindsItsRootsInOldObjectsThatHaveYetToMove) {
  for (const bool has_room : {true, false}) {
    HeldCycles held("pretouch=on");
    const Local<Table> table(held.m, make_sparse(held.m, Generation::old));
    held.start(Generation::old, Step::relocate_start);
    held.m.collect(Collection::young);  // So the major cycle's young half is over.
    add_children(held.m, table, 1);
    held.go_to(Step::relocating);
    const auto frames = has_room ? os::Vector<runtime::Frame>() : held.take_frames(0);

    held.m.collect(Collection::young);
    held.m.collect(Collection::young);
    EXPECT_EQ(held.collector.cycles().step(Generation::old), Step::relocating);
    EXPECT_TRUE(held.is_stale(table[middle]));
    held.give_back(frames);
    make_garbage(held.m, mib);
    held.finish();
    EXPECT_TRUE(is_whole(table, 1));
  }
}

}  // namespace
}  // namespace tessera::test
