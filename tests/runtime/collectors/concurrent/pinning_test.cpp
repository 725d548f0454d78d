// An object that the stack comes to point at, or lets go of, at each step of a cycle.
#include "tests/runtime/collectors/concurrent/held_cycles.hpp"
#include "tests/support/dead_frames.hpp"

namespace tessera::test {
namespace {

TESSERA_GENERATION_SUITE(PinnedInACycle);

constexpr std::array steps{Step::marking, Step::mark_end, Step::selecting, Step::relocate_start,
                           Step::relocating};
constexpr barriers::Word disguise = ~barriers::Word{0};

/// The address of the node in the middle, in a form that pins nothing.
[[gnu::noinline]] barriers::Word hidden_address(const Root<Table>& table) {
  return detail::Raw::word(table[middle].load()) ^ disguise;
}

void run_cycle(HeldCycles& rig, Generation generation) {
  rig.start(generation, Step::relocating);
  rig.finish();
}

TEST_P(PinnedInACycle, KeepsOneAddressThroughFlipsWhicheverStepItIsLoadedAt) {
  for (const Step step : steps) {
    HeldCycles rig("stacks=scanned");
    const Root table(rig.m, make_sparse(rig.m, GetParam()));
    rig.start(GetParam(), step);
    const Ref<Node> node = table[middle].load();
    rig.finish();
    for (std::size_t round = 1; round <= 3; ++round) {
      node->next = rig.m.make<Node>(nullptr, round);
      make_sparse(rig.m, Generation::young);
      run_cycle(rig, Generation::young);
      run_cycle(rig, GetParam());
      ASSERT_EQ(table[middle].load(), node);
      ASSERT_EQ(node->next->value, round);
    }
    EXPECT_TRUE(is_whole(table));
  }
}

/// Holds the node from before a flip until `step` of the next cycle, which it leaves held there.
[[gnu::noinline]] void hold_off_colour_until(HeldCycles& rig, const Root<Table>& table,
                                             Generation generation, Step step) {
  const Ref<Node> node = table[middle].load();
  run_cycle(rig, generation);
  EXPECT_TRUE(rig.is_stale(table[middle]));
  EXPECT_EQ(table[middle].load(), node);
  rig.start(generation, step);
  EXPECT_EQ(node->value, middle);
}

TEST_P(PinnedInACycle, OneThatIsOffColourMayBeLetGoAtAnyStep) {
  for (const Step step : steps) {
    HeldCycles rig("stacks=scanned");
    const Root table(rig.m, make_sparse(rig.m, GetParam()));
    hold_off_colour_until(rig, table, GetParam(), step);
    wipe_dead_frames();
    rig.finish();
    for (int round = 0; round < 2; ++round) {
      make_garbage(rig.m, mib);
      rig.m.collect();
    }
    EXPECT_TRUE(is_whole(table));
  }
}

[[gnu::noinline]] Pin pin_off_colour(HeldCycles& rig, const Root<Array<char>>& bytes,
                                     Generation generation) {
  const Ref<Array<char>> held = bytes;
  make_sparse(rig.m, Generation::young);
  run_cycle(rig, generation);
  return {rig.m, held};
}

TEST_P(PinnedInACycle, APinDoesNotKeepItOffColour) {
  HeldCycles rig("stacks=scanned");
  const Root bytes(rig.m, rig.m.make_array<char>(64, 'x'));
  const Root table(rig.m, make_sparse(rig.m, GetParam()));
  Pin pin = pin_off_colour(rig, bytes, GetParam());
  wipe_dead_frames();
  rig.start(GetParam(), Step::relocate_start);
  pin = Pin();
  rig.finish();
  shake(rig.m);
  EXPECT_EQ(bytes[63], 'x');
}

TEST_P(PinnedInACycle, OthersSlideAroundItWhenThereIsNoRoom) {
  HeldCycles rig("stacks=scanned");
  const Root table(rig.m, make_sparse(rig.m, GetParam()));
  add_children(rig.m, table, 1);
  const Ref<Node> node = table[middle].load();
  rig.start(GetParam(), Step::relocate_start);
  const auto frames = rig.take_frames(0);
  rig.finish();
  rig.give_back(frames);
  EXPECT_EQ(hidden_address(table), detail::Raw::word(node) ^ disguise);
  shake(rig.m);
  EXPECT_TRUE(is_whole(table, 1));
}

/// Drops a node, and returns its hidden address.
[[gnu::noinline]] barriers::Word drop_one(const Root<Table>& table) {
  const barriers::Word hidden = hidden_address(table);
  table[middle].store(nullptr);
  return hidden;
}

TEST_P(PinnedInACycle, AWordDoesNotBringBackAnObjectThatWasFoundDead) {
  HeldCycles rig("stacks=scanned");
  const Root table(rig.m, make_dense(rig.m));
  if (GetParam() == Generation::old) rig.m.collect();
  const barriers::Word hidden = drop_one(table);
  wipe_dead_frames();
  run_cycle(rig, GetParam());
  const runtime::Geometry& geometry = rig.space.geometry;
  const Offset offset = geometry.offset(runtime::Address(hidden ^ disguise));
  ASSERT_NE(rig.region_of(offset).kind, runtime::RegionKind::free);
  const volatile barriers::Word word = rig.space.address_of(offset).raw();
  EXPECT_TRUE(runtime::Header::of(runtime::Address(word)).is_dead());
  run_cycle(rig, GetParam());
  EXPECT_EQ(geometry.offset(runtime::Address(word)), offset);
}

}  // namespace
}  // namespace tessera::test
