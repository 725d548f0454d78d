// When mutators work or wait for the collector.
#include <chrono>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

TESSERA_GENERATION_SUITE(Helping);

TEST_P(Helping, HelpForDoesAllOfAHeldStepsWorkAndIsNotCountedAsPacing) {
  HeldCycles held;
  const auto& cycles = held.collector.cycles();
  const Local<Table> table(held.m, make_sparse(held.m, GetParam()));
  held.start(GetParam(), Step::marking);
  if (GetParam() == Generation::old) held.m.collect(Collection::young);  // That seeds it.
  for (const Step step : {Step::marking, Step::relocating}) {
    held.go_to(step);
    const auto paced = held.heap.statistics().paced;
    EXPECT_TRUE(cycles.has_work(GetParam()));
    EXPECT_TRUE(held.m.help_for(std::chrono::nanoseconds(0)));
    EXPECT_TRUE(cycles.has_work(GetParam()));
    EXPECT_FALSE(held.m.help_for(std::chrono::hours(1)));
    EXPECT_FALSE(cycles.has_work(GetParam()));
    EXPECT_TRUE(cycles.can_advance(GetParam()));
    EXPECT_EQ(held.heap.statistics().paced, paced);
  }
  held.finish();
  EXPECT_TRUE(is_whole(table));
}

TEST(Pacing, AThreadThatOutrunsACycleHelpsUnlessItHasOptedOut) {
  for (const bool is_paced : {true, false}) {
    HeldCycles held("heap=512M,young=500M,region=1M");
    const Local<Node> list(held.m, make_list(held.m, 100));
    held.start(Generation::young, Step::marking);
    const auto frames = held.take_frames(10);  // Less than the director keeps for relocation.
    const auto before = held.heap.statistics().paced;

    held.m.set_paced(is_paced);
    EXPECT_TRUE(held.m.try_make_array<char>(8 * mib));
    EXPECT_EQ(held.heap.statistics().paced > before, is_paced);
    EXPECT_EQ(held.collector.cycles().has_work(Generation::young), !is_paced);
    held.give_back(frames);
    held.finish();
    EXPECT_TRUE(is_list(list, 100));
  }
}

TEST(Pacing, AThreadThatHasOptedOutWaitsWhenMemoryIsGone) {
  HeldCycles held("heap=2M,young=2M");
  held.m.set_paced(false);
  const Local<Node> list(held.m, make_list(held.m, 100));
  for (int i = 0; i < 8; ++i) EXPECT_TRUE(held.m.try_make_array<char>(1536 * kib));
  EXPECT_GT(held.heap.statistics().paced.count(), 0);
  EXPECT_TRUE(is_list(list, 100));
}

}  // namespace
}  // namespace tessera::test
