#include <gtest/gtest.h>

#include <map>
#include <random>

#include "runtime/collectors/marksweep/finalization.hpp"
#include "runtime/collectors/marksweep/planner.hpp"

namespace tessera::runtime::marksweep {
namespace {

using namespace std::chrono_literals;

TEST(SizeClasses, EveryOffsetInASpanLeadsToItsSlot) {
  for (std::size_t number = 1; number < size_classes; ++number) {
    const Shape shape = shapes[number];
    ASSERT_LE(shape.groups(), shape.pages() * groups_per_page);
    ASSERT_EQ(class_of(shape.bytes), static_cast<SizeClass>(number));
    std::size_t wrong = 0;
    for (std::size_t offset = 0; offset < shape.pages() * os::page_bytes; ++offset)
      wrong += shape.slot_at(offset) != offset / shape.bytes ? 1U : 0U;
    EXPECT_EQ(wrong, 0U) << shape.bytes;
  }
}

TEST(AddressTables, AgreeWithAMapAndShowEveryRecentEntry) {
  std::mt19937 random(1);
  AddressTable<Link> table;
  std::map<Word, Word> model;
  for (int round = 0; round < 40; ++round) {
    std::map<Word, Word> recent;
    for (int i = 0; i < 500; ++i) {
      const Word key = 8 + random() % 2000 * 8;
      if (random() % 40 > static_cast<unsigned>(round)) {
        table.put({key, recent[key] = model[key] = random()});
      } else {
        ASSERT_EQ(table.erase(key), model.erase(key) == 1);
        recent.erase(key);
      }
    }
    std::map<Word, Word> all;
    table.for_each(Entries::all, [&](const Link& link) { all[link.key] = link.target; });
    ASSERT_EQ(all, model);
    table.for_each(Entries::recent, [&](const Link& link) { recent.erase(link.key); });
    ASSERT_TRUE(recent.empty());
    table.age();
  }
}

TEST(PageHeaps, NeverHandOutAPageTwiceAndClearWhatTheyReuse) {
  PageHeap heap;
  ASSERT_TRUE(heap.open({.has_huge_pages = false}));
  std::mt19937 random(2);
  std::map<std::size_t, std::size_t> taken;
  for (int i = 0; i < 4000; ++i) {
    if (taken.size() > 150 || (!taken.empty() && random() % 3 == 0)) {
      const auto run = std::next(taken.begin(), static_cast<long>(random() % taken.size()));
      heap.give_back({run->first, run->second});
      taken.erase(run);
      if (i % 500 == 0) heap.release_down_to(0);
      continue;
    }
    const std::size_t count = 1 + random() % (i % 10 == 0 ? 300 : 8);
    const std::size_t first =
        heap.take(count, static_cast<PageHeap::Lane>(random() % 3), true).first;
    const auto next = taken.lower_bound(first);
    ASSERT_TRUE(first != 0 && (next == taken.end() || next->first >= first + count));
    ASSERT_TRUE(next == taken.begin() || std::prev(next)->second <= first);
    taken[first] = first + count;
    ASSERT_EQ(std::exchange(*reinterpret_cast<Word*>(heap.layout().address_of(first)), 1), 0U);
  }
  heap.release_down_to(0);
  EXPECT_EQ(heap.committed_bytes(), heap.used_bytes());
}

TEST(PageHeaps, ABlacklistedPageIsPassedOverUntilTheNextList) {
  PageHeap heap;
  ASSERT_TRUE(heap.open({}));
  heap.blacklist(std::array<PageNumber, 1>{3});
  EXPECT_EQ(heap.take(4, PageHeap::Lane::none, false).first, 4U);
  heap.blacklist({});
  EXPECT_EQ(heap.take(3, PageHeap::Lane::none, false).first, 1U);
}

Planner::Report report_of(std::size_t live, os::Duration marking) {
  return {.old = {live, 0},
          .allocated = 64 * mib,
          .scanned = live,
          .running = 100ms,
          .marking = marking,
          .pause = marking};
}

TEST(Planners, SpareRoomKeepsWithinTheDivisorAndTheLimit) {
  const auto spare = [](const Wishes& wishes) {
    Planner planner;
    planner.learn_major(report_of(300 * mib, 300ms), false, wishes);
    return planner.budget({300 * mib, 0}, false, wishes) / mib;
  };
  EXPECT_EQ(spare({}), 200U);
  EXPECT_EQ(spare({.space_divisor = 6}), 100U);
  EXPECT_EQ(spare({.most_bytes = 340 * mib}), 30U);
}

TEST(Planners, YoungCollectionsAreKeptSmallEnoughForThePauseGoal) {
  Planner planner;
  const Wishes wishes;
  planner.learn_major(report_of(64 * mib, 64ms), false, wishes);
  planner.learn_young({.old = {64 * mib, 0}, .allocated = 4 * mib, .running = 10ms, .pause = 100us},
                      wishes);
  EXPECT_NEAR(real(planner.budget({64 * mib, 0}, true, wishes)), 10.0 * mib, mib);
  EXPECT_FALSE(planner.is_full_short({64 * mib, 0}, wishes));
  EXPECT_FALSE(planner.is_major_due({80 * mib, 0}, 0, wishes));
  EXPECT_TRUE(planner.is_major_due({90 * mib, 0}, 0, wishes));
}

TEST(Planners, YoungCollectionsThatCostAsMuchAsFullOnesAreGivenUpForAWhile) {
  Planner planner;
  const Wishes wishes;
  const Amount old{64 * mib, 0};
  planner.learn_major(report_of(old.scanned, 64ms), false, wishes);
  Planner::Report young = report_of(old.scanned, 64ms);
  young.allocated = 8 * mib;
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(planner.prefers_young(old, wishes));
    planner.learn_young(young, wishes);
  }
  EXPECT_FALSE(planner.prefers_young(old, wishes));
  for (int i = 0; i < 2; ++i) planner.learn_major(report_of(old.scanned, 64ms), false, wishes);
  EXPECT_TRUE(planner.prefers_young(old, wishes));
}

}  // namespace
}  // namespace tessera::runtime::marksweep
