// The invariants of docs/marksweep.md, each with its race placed by hand.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <vector>

#include "runtime/collectors/marksweep/collector.hpp"

namespace tessera::runtime::marksweep {
namespace {

using Depth = Collector::Request::Depth;
using Point = Crew::Point;

/// An address in a form that keeps nothing alive.
class Hidden {
 public:
  Hidden() = default;
  explicit Hidden(void* object) : inverse_(~reinterpret_cast<Word>(object)) {}
  [[nodiscard]] Word address() const { return ~inverse_; }
  [[nodiscard]] Word& operator[](std::size_t field) const {
    return reinterpret_cast<Word*>(address())[field];
  }

 private:
  Word inverse_ = ~Word{0};
};

/// A heap that collects only when it is told to. A stale word on the stack may keep an object or
/// two, so each race is run for many.
class Races : public ::testing::Test, public Host {
 protected:
  static constexpr std::size_t many = 200;
  static constexpr std::size_t few = 10;

  void SetUp() override {
    ASSERT_TRUE(collector->space.pages.open({}));
    collector->statics.clear();
    collector->world.add_current();
    if (collector->crew().track_writes() == nullptr) GTEST_SKIP() << "the kernel tracks no writes";
  }
  void TearDown() override {
    collector->crew().breakpoint.set(std::nullopt);
    collector->remove(*World::current());
  }

  [[nodiscard]] Wishes wishes() const override {
    return {.collects_unasked = false,
            .scans_libraries = false,
            .workers = 2,
            .pause = std::chrono::hours(1)};
  }
  Events& events() override { return unheard; }
  void push_roots() override {
    for (const Word root : roots) collector->shade(root);
  }
  void call_procedure(Word /*object*/, Word /*descriptor*/) override {
    for (const Word value : outside) collector->shade(value);
  }

  [[gnu::noinline]] Hidden make(std::size_t bytes = 32, KindIndex kind = KindIndex::normal) {
    return Hidden(collector->allocate(&World::current()->cursors, bytes, kind));
  }
  std::vector<Hidden> make_many() {
    std::vector<Hidden> objects(many);
    for (Hidden& object : objects) object = make();
    return objects;
  }
  Hidden make_rooted(std::size_t bytes, KindIndex kind = KindIndex::normal) {
    const Hidden object = make(bytes, kind);
    roots.push_back(object.address());
    return object;
  }

  /// Makes `objects` old, and leaves the heap ready for a young collection.
  void promote(const std::vector<Hidden>& objects) {
    for (const Hidden object : objects) roots.push_back(object.address());
    for (int i = 0; i < 2; ++i) collector->collect({.depth = Depth::full});
    roots.resize(roots.size() - objects.size());
  }
  void begin_cycle(Point held_at) {
    collector->crew().breakpoint.set(held_at);
    collector->collect({.depth = Depth::cycle});
    ASSERT_TRUE(collector->is_in_cycle());
    collector->crew().breakpoint.await_held();
  }
  void end_cycle() {
    Breakpoint<Point>& breakpoint = collector->crew().breakpoint;
    breakpoint.set(std::nullopt);
    while (collector->is_in_cycle()) {
      while (!collector->crew().has_run_dry()) ::sched_yield();
      collector->collect({});
    }
  }
  std::size_t survivors(const std::vector<Hidden>& objects) {
    collector->space.finish_sweeping();
    return static_cast<std::size_t>(std::ranges::count_if(objects, [&](Hidden each) {
      const Object object = collector->space.layout().find(each.address());
      return object && object.is(&Bits::old);
    }));
  }
  static void store(Hidden holder, const std::vector<Hidden>& objects) {
    for (std::size_t i = 0; i < objects.size(); ++i) holder[i] = objects[i].address();
  }

  Events unheard;
  std::vector<Word> roots;
  std::vector<Word> outside;  ///< What the mark procedure finds.
  const std::unique_ptr<Collector> collector = std::make_unique<Collector>(*this);
};

TEST_F(Races, AYoungCollectionFreesYoungGarbageAndLeavesOldGarbage) {
  const std::vector<Hidden> old = make_many();
  promote(old);
  const std::vector<Hidden> young = make_many();
  collector->collect({});
  EXPECT_EQ(survivors(old), many);
  EXPECT_LT(survivors(young), few);
}

TEST_F(Races, StickyHoldsForAStoreIntoAnOldObjectOfAnySize) {
  const Hidden small = make_rooted(many * word_bytes);
  const Hidden large = make_rooted(mib);
  promote({});
  const std::vector<Hidden> first = make_many();
  const std::vector<Hidden> second = make_many();
  store(small, first);
  for (std::size_t i = 0; i < many; ++i) large[i * 601] = second[i].address();
  collector->collect({});
  EXPECT_EQ(survivors(first) + survivors(second), 2 * many);
}

TEST_F(Races, StickyHoldsForAStoreByTheKernel) {
  const Hidden holder = make_rooted(16 * kib);
  promote({});
  const std::vector<Hidden> young = make_many();
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  for (std::size_t i = 0; i < many; ++i) {
    const Word address = young[i].address();
    ASSERT_EQ(::write(ends[1], &address, word_bytes), 8);
    ASSERT_EQ(::read(ends[0], &holder[i], word_bytes), 8);
  }
  for (const int end : ends) ::close(end);
  collector->collect({});
  EXPECT_EQ(survivors(young), many);
}

TEST_F(Races, StickyHoldsForAStoreIntoARootThatWasProtected) {
  std::vector<Word> table(64 * kib, 1);
  collector->statics.add({reinterpret_cast<Word>(table.data()), table.size() * word_bytes});
  promote({});
  collector->collect({});
  const std::vector<Hidden> young = make_many();
  for (std::size_t i = 0; i < many; ++i) table[i * 329] = young[i].address();
  collector->collect({});
  EXPECT_EQ(survivors(young), many);
  // The cycle must be given the roots that have not been written since.
  begin_cycle(Point::has_run_dry);
  end_cycle();
  EXPECT_EQ(survivors(young), many);
}

TEST_F(Races, ACycleFreesOldGarbage) {
  const std::vector<Hidden> old = make_many();
  promote(old);
  begin_cycle(Point::has_run_dry);
  end_cycle();
  EXPECT_LT(survivors(old), few);
}

TEST_F(Races, ACycleKeepsWhatIsStoredIntoAnObjectThatItHasScanned) {
  const Hidden holder = make_rooted(16 * kib);
  const std::vector<Hidden> old = make_many();
  promote(old);
  begin_cycle(Point::has_run_dry);
  store(holder, old);
  end_cycle();
  EXPECT_EQ(survivors(old), many);
}

TEST_F(Races, AYoungCollectionPassesTheWrittenPagesOnToTheCycle) {
  const Hidden holder = make_rooted(16 * kib);
  const std::vector<Hidden> old = make_many();
  promote(old);
  begin_cycle(Point::has_run_dry);
  // The marker has scanned the holder, and is now held as if it had more to do.
  collector->crew().breakpoint.set(Point::before_marking);
  collector->crew().wake_marker();
  collector->crew().breakpoint.await_held();
  std::vector<Hidden> both = make_many();
  both.insert(both.end(), old.begin(), old.end());
  store(holder, both);
  for (int i = 0; i < 2; ++i) collector->collect({});
  ASSERT_TRUE(collector->is_in_cycle());
  end_cycle();
  EXPECT_EQ(survivors(both), 2 * many);
}

TEST_F(Races, AnOldObjectIsNotFreedUnderTheMarker) {
  const Hidden large = make_rooted(mib);
  promote({});
  begin_cycle(Point::before_marking);
  collector->free(collector->space.layout().find(large.address()));
  EXPECT_GE(collector->space.counts.freed, mib);
  EXPECT_NE(make(mib, KindIndex::atomic).address(), large.address());
  end_cycle();
  EXPECT_EQ(collector->space.counts.freed, 0U);
  EXPECT_EQ(survivors({large}), 0U);
}

TEST_F(Races, ProceduresAreAskedAgainThoughTheirObjectsAreUnwritten) {
  const KindIndex kind{4};
  collector->space.kinds[index(kind)].descriptor = descriptor::of_procedure(8, 0);
  make_rooted(32, kind);
  const std::vector<Hidden> old = make_many();
  promote(old);
  const std::vector<Hidden> young = make_many();
  for (const Hidden object : young) outside.push_back(object.address());
  begin_cycle(Point::has_run_dry);
  for (const Hidden object : old) outside.push_back(object.address());
  end_cycle();
  EXPECT_EQ(survivors(young) + survivors(old), 2 * many);
}

TEST_F(Races, WhatYoungDeadObjectsNeedForDisclaimingOutlastsTheCyclesSweep) {
  const KindIndex kind{4};
  Kind& rules = collector->space.kinds[index(kind)];
  rules.adds_size = rules.is_cleared = rules.marks_from_dead = true;
  rules.disclaim = [](void* /*object*/) { return 0; };
  const std::vector<Hidden> old = make_many();
  promote(old);
  begin_cycle(Point::has_run_dry);
  for (const Hidden object : old) make(32, kind)[0] = object.address();
  end_cycle();
  EXPECT_EQ(survivors(old), many);
}

TEST_F(Races, ACursorKeepsItsSlotsThroughEveryKindOfCollection) {
  promote({});
  std::vector<Word> addresses;
  for (int i = 0; i < 3000; ++i) {
    addresses.push_back(make_rooted(48).address());
    if (i % 100 == 7) collector->collect({.depth = i % 200 == 7 ? Depth::full : Depth::as_planned});
    make(48);
  }
  std::ranges::sort(addresses);
  EXPECT_EQ(std::ranges::adjacent_find(addresses), addresses.end());
}

TEST_F(Races, AChildThatIsForkedInACycleCollectsByItself) {
  const Hidden holder = make_rooted(16 * kib);
  const std::vector<Hidden> kept = make_many();
  store(holder, kept);
  const std::vector<Hidden> dead = make_many();
  promote(dead);
  begin_cycle(Point::before_marking);
  collector->before_fork();
  const pid_t child = ::fork();
  if (child == 0) {
    collector->collect({});
    ::_exit(!collector->is_in_cycle() && survivors(kept) == many && survivors(dead) < few ? 0 : 1);
  }
  collector->after_fork_in_parent();
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  end_cycle();
  EXPECT_EQ(survivors(kept), many);
}

}  // namespace
}  // namespace tessera::runtime::marksweep
