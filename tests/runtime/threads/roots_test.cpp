#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "runtime/threads/roots/root_tasks.hpp"

namespace tessera::runtime {
namespace {

std::set<Word*> roots_of(const RootTable& table) {
  std::set<Word*> roots;
  for (const auto& chunk : table.chunks.all()) {
    chunk->for_each_root([&](Word& root) { EXPECT_TRUE(roots.insert(&root).second); });
  }
  return roots;
}

TEST(RootTable, HoldsExactlyTheSlotsInUseAndReusesTheRest) {
  RootTable table;
  std::array<RootChunk*, 3> threads{};
  std::vector<Word*> held;
  std::size_t most = 0;
  std::mt19937 random(1);
  for (int phase = 0; phase < 40; ++phase) {
    while (held.size() < 300 + random() % 700) {
      Word* const slot = held.emplace_back(table.acquire(threads[random() % threads.size()]));
      ASSERT_EQ(std::exchange(*slot, 1), 0U);
    }
    most = std::max(most, held.size());
    std::ranges::shuffle(held, random);
    for (const std::size_t kept = random() % 300; held.size() > kept; held.pop_back()) {
      RootTable::release(held.back());
    }
    ASSERT_EQ(roots_of(table), std::set(held.begin(), held.end()));
    EXPECT_EQ(table.empty(), held.empty());
  }
  EXPECT_LE(table.chunks.size(), most / RootChunk::capacity + threads.size());
  std::ranges::for_each(held, RootTable::release);
  EXPECT_TRUE(table.empty());
  for (std::size_t at = 0; table.chunks.prune(at);) {
  }
  EXPECT_LE(table.chunks.size(), threads.size());
}

TEST(RootTable, KnowsItsOwnSlots) {
  RootTable table;
  RootChunk* chunk = nullptr;
  const Word* const slot = table.acquire(chunk);
  EXPECT_TRUE(table.owns(slot));
  EXPECT_FALSE(RootTable().owns(slot));
}

TEST(RootTable, NoSlotIsGivenOutTwiceWhileThreadsFreeEachOthers) {
  RootTable table;
  std::vector<std::atomic<Word*>> shelf(500);
  std::vector<std::jthread> threads;
  for (unsigned seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      RootChunk* chunk = nullptr;
      for (int i = 0; i < 50'000; ++i) {
        const std::size_t place = random() % shelf.size();
        Word* const slot = table.acquire(chunk);
        *slot = place;
        if (Word* const old = shelf[place].exchange(slot)) {
          ASSERT_EQ(*old, place);
          RootTable::release(old);
        }
      }
    });
  }
  threads.clear();
  EXPECT_EQ(roots_of(table), std::set<Word*>(shelf.begin(), shelf.end()));
  EXPECT_LT(table.chunks.size(), 2 * shelf.size() / RootChunk::capacity + 8);
}

TEST(RootTasks, EveryLocalAndRootIsVisitedByExactlyOneWorker) {
  Events events;
  Safepoints safepoints(nullptr, events, {}, Options());
  RootTable table;
  std::vector<Word*> roots;
  for (const std::size_t locals : {0U, 1U, 2048U, 2049U, 100'000U}) {
    MutatorThread& thread = safepoints.attach();
    for (std::size_t i = 0; i < locals; ++i) roots.push_back(thread.locals_top++);
    for (int i = 0; i < 3000; ++i) roots.push_back(table.acquire(thread.root_chunk));
    RootTable::release(roots.back());
    roots.pop_back();
  }

  RootTasks tasks(safepoints, table);
  EXPECT_GE(tasks.slots(), roots.size());
  std::atomic<std::size_t> visits{0};
  std::vector<std::jthread> workers(4);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      tasks.run_all([&](Word& root) {
        ++root;
        ++visits;
      });
    });
  }
  workers.clear();
  EXPECT_EQ(visits, roots.size());
  EXPECT_TRUE(std::ranges::all_of(roots, [](const Word* root) { return *root == 1; }));
}

}  // namespace
}  // namespace tessera::runtime
