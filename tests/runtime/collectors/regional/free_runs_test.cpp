// Dead space in old regions is filled again, and what is promoted is sorted by size.
#include <latch>
#include <set>
#include <thread>

#include "runtime/trace/marking/mark_access.hpp"
#include "tests/runtime/collectors/regional/rig.hpp"
#include "tests/support/lists.hpp"

namespace tessera::runtime::regional {
namespace {

/// Hangs a new cell on each of `count` cells of the table, and promotes them all.
void promote_cells(Rig& rig, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    rig.make_cell();  // Garbage, so that the young regions are worth copying.
    const Ref<Cell> cell = rig.make_cell();
    cell->link = rig.table[i]->link;
    rig.table[i]->other = cell;
  }
  rig.m.collect(Collection::young);
}

TEST(FreeRuns, OfAKindHoldTheObjectsThatAskForItAndWasteLittle) {
  const auto holds = [](std::size_t run, std::size_t object) {
    return (kinds_that_hold(object) >> index(kind_of_length(run)) & 1) != 0;
  };
  for (std::size_t object = most_small_bytes + word_bytes; object < 2 * most_run_bytes;
       object += word_bytes) {
    ASSERT_FALSE(holds(object - word_bytes, object)) << object;
    ASSERT_EQ(holds(object + object / 4, object), object <= most_run_bytes) << object;
  }
}

TEST(FreeRuns, TakeWhatIsPromotedInPlaceOfNewRegions) {
  Rig rig("tenuring=0");
  rig.make_runs();
  const std::size_t regions = rig.space.old_regions();
  const std::size_t free = rig.collector.free_runs().bytes();
  constexpr std::size_t count = 3 * region_bytes / cell_bytes;
  promote_cells(rig, count);
  EXPECT_EQ(rig.space.old_regions(), regions);
  EXPECT_LE(rig.collector.free_runs().bytes(), free - count * cell_bytes);
  EXPECT_EQ(picture_of(rig.table).cells.size(), rig.table->size() + count);
}

class RefilledAt : public ::testing::TestWithParam<Phase> {};

INSTANTIATE_TEST_SUITE_P(Every, RefilledAt,
                         ::testing::Values(Phase::root_regions, Phase::marking, Phase::remark,
                                           Phase::cleanup, Phase::clearing),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(RefilledAt, ARunKeepsItsObjectsThroughTheCycle) {
  Rig rig("tenuring=0");
  rig.make_runs();
  ASSERT_TRUE(rig.start_cycle(GetParam()));
  constexpr std::size_t count = region_bytes / cell_bytes;
  promote_cells(rig, count);
  const Ref<Cell> last = rig.table[count - 1]->other;
  ASSERT_LT(rig.offset_of(last), rig.space.geometry.start(rig.region_of(last)) +
                                     rig.space[rig.region_of(last)].mark_top);
  const Picture before = picture_of(rig.table);
  rig.finish_cycle();
  {
    const Root<Cells> others(rig.m, rig.m.make_array<Field<Cell>>(6 * count));
    for (std::size_t i = 0; i < others->size(); ++i) {
      const Ref<Cell> chain = rig.make_chain(2);
      chain->link = nullptr;
      others[i] = chain;
    }
    rig.m.collect(Collection::young);
  }
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST(FreeRuns, HoldNoSlotOfTheYoungSet) {
  Rig rig;
  rig.make_sparse_regions(2);
  for (std::size_t i = 0; i < rig.table->size(); ++i) rig.table[i]->link = nullptr;
  for (const std::size_t holder : {100U, 200U}) {
    const Ref<Cell> young = rig.make_cell();
    rig.table[holder]->other = young;
  }
  rig.table[200] = nullptr;
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  rig.sweep();
  ASSERT_EQ(rig.sets.young_slots(), 2U);
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  EXPECT_EQ(rig.sets.young_slots(), 1U);
}

TEST(FreeRuns, AreDroppedByAFullCollection) {
  Rig rig;
  rig.make_runs();
  rig.m.collect(Collection::full);
  EXPECT_EQ(rig.collector.free_runs().bytes(), 0U);
}

struct Keyed {
  Field<Keyed> next;
  Field<Bytes> payload;
  static constexpr auto fields = tessera::fields<Keyed>(&Keyed::next, &Keyed::payload);
};

TEST(Promotion, PacksSmallObjectsOfOneSizeTogether) {
  Rig rig("tenuring=0,workers=1");
  constexpr std::size_t count = 2000;
  Local<Keyed> list(rig.m);
  for (std::size_t i = 0; i < count; ++i) {
    const Ref<Bytes> payload = rig.m.make_array<std::byte>(40);
    list = rig.m.make<Keyed>(list, payload);
  }
  rig.m.collect(Collection::young);
  std::set<Word> lines;
  for (Ref<Keyed> node = list; node; node = node->next) {
    ASSERT_EQ(rig.kind_of(node), RegionKind::old);
    lines.insert(rig.offset_of(node).raw() / os::cache_line_bytes);
  }
  EXPECT_LE(lines.size(), count * (word_bytes + sizeof(Keyed)) / os::cache_line_bytes + 8);
}

TEST(MarkAccess, IsFreeWhileTheThreadThatIsAloneGivesItsCoreAway) {
  MarkAccess access;
  MarkAccess::Hold first(access);
  EXPECT_TRUE(first.may_stay([] { return true; }));
  std::latch entered(1);
  std::latch checked(1);
  std::jthread second;
  EXPECT_FALSE(first.may_stay([&] {
    second = std::jthread([&] {
      const MarkAccess::Hold hold(access);
      entered.count_down();
      checked.wait();
    });
    entered.wait();
    return true;
  }));
  checked.count_down();
}

TEST(MarkAccess, IsSharedOnlyOnceTheThreadThatWasAloneHasLeft) {
  MarkAccess access;
  std::optional<MarkAccess::Hold> first(std::in_place, access);
  ASSERT_TRUE(first->is_alone());
  EXPECT_FALSE(access.is_awaited());
  std::atomic<bool> has_entered{false};
  std::latch checked(1);
  const std::jthread second([&] {
    const MarkAccess::Hold hold(access);
    EXPECT_FALSE(hold.is_alone());
    has_entered = true;
    checked.wait();
  });
  EXPECT_TRUE(test::eventually([&] { return access.is_awaited(); }));
  EXPECT_FALSE(has_entered);
  first.reset();
  EXPECT_TRUE(test::eventually([&] { return has_entered.load(); }));
  EXPECT_FALSE(MarkAccess::Hold(access).is_alone());
  checked.count_down();
}

}  // namespace
}  // namespace tessera::runtime::regional
