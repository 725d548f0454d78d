// A young pause frees a new large object that holds references, and only if nothing leads to it.
#include <tessera/weak.hpp>

#include "tests/runtime/collectors/regional/rig.hpp"

namespace tessera::runtime::regional {
namespace {

class Watched : public ::testing::Test {
 protected:
  /// In so large a heap, no forecast can make these few objects call for a cycle.
  explicit Watched(const std::string& options = "") : rig("heap=16M," + options) {
    rig.m.collect(Collection::full);
  }

  /// One of several regions, whose last entry is a young cell.
  Ref<Cells> make_large() {
    const Local<Cells> large(rig.m, rig.m.make_array<Field<Cell>>(large_length));
    const Ref<Cell> cell = rig.make_cell();
    large[large_length - 1] = cell;
    id = cell->id;
    head = rig.region_of(large);
    return large;
  }

  bool survives_a_pause() {
    rig.m.collect(Collection::young);
    EXPECT_EQ(rig.cycle.phase(), Phase::idle);
    if (rig.space[head].kind != RegionKind::large_old) return false;
    const auto large =
        detail::Raw::ref<Cells>(rig.space.address_of(rig.space.geometry.start(head)).raw());
    EXPECT_TRUE(is_cell(large[large_length - 1], id));
    return true;
  }

  /// `hold(Ref<Cells>)` keeps a reference, in place of any earlier one.
  template <class Hold>
  void expect_freed_once_let_go(Hold hold) {
    hold(make_large());
    EXPECT_TRUE(survives_a_pause());
    EXPECT_TRUE(survives_a_pause());
    hold(Ref<Cells>());
    EXPECT_FALSE(survives_a_pause());
    EXPECT_EQ(rig.statistics().marking_cycles, 0U);
  }

  [[nodiscard]] bool stores_are_slow() const { return rig.space.barrier_masks().tracked != 0; }

  Rig rig;
  const Root<Cell> old{rig.m, rig.make_cell()};
  RegionIndex head{};
  std::size_t id = 0;
};

TEST_F(Watched, DiesAtTheFirstPauseWithAllThatOnlyItHeld) {
  Root<Cells> large(rig.m, make_large());
  const Root<Weak<Cells>> weak(rig.m, Weak<Cells>::make(rig.m, large));
  const Root<Weak<Cell>> weak_cell(rig.m, Weak<Cell>::make(rig.m, large[large_length - 1]));
  large = nullptr;
  EXPECT_FALSE(survives_a_pause());
  EXPECT_FALSE(weak->get());
  EXPECT_FALSE(weak_cell->get());
}

TEST_F(Watched, IsHeldByARoot) {
  Root<Cells> root(rig.m);
  expect_freed_once_let_go([&](Ref<Cells> large) { root = large; });
}

TEST_F(Watched, IsHeldByALocal) {
  Local<Cells> local(rig.m);
  expect_freed_once_let_go([&](Ref<Cells> large) { local = large; });
}

TEST_F(Watched, IsHeldByAYoungObject) {
  const Root<Cell> young(rig.m, rig.make_cell());
  expect_freed_once_let_go([&](Ref<Cells> large) { young->any = large; });
}

TEST_F(Watched, IsHeldByAnOldObject) {
  expect_freed_once_let_go([&](Ref<Cells> large) { old->any = large; });
}

TEST_F(Watched, IsHeldByAnOldObjectWhoseCardWasRefined) {
  expect_freed_once_let_go([&](Ref<Cells> large) {
    old->any = large;
    rig.sweep();
  });
}

TEST_F(Watched, IsHeldThroughAnotherOne) {
  const Root<Array<Field<Any>>> outer(rig.m, rig.m.make_array<Field<Any>>(large_length));
  expect_freed_once_let_go([&](Ref<Cells> large) { outer[7] = large; });
}

TEST_F(Watched, IsHeldByASoftReference) {
  const Root<Soft<Cells>> soft(rig.m, Soft<Cells>::make(rig.m, make_large()));
  EXPECT_TRUE(survives_a_pause());
  EXPECT_EQ(rig.region_of(soft->get()), head);
}

TEST_F(Watched, NoLongerOnceItHasLivedLong) {
  old->any = make_large();
  EXPECT_TRUE(stores_are_slow());
  for (std::size_t age = 0; age <= rig.runtime.options.tenuring; ++age)
    EXPECT_TRUE(survives_a_pause());
  EXPECT_FALSE(stores_are_slow());
  old->any = nullptr;
  EXPECT_TRUE(survives_a_pause());
}

TEST_F(Watched, NoLongerInAProgramThatOnlyStores) {
  Root<Cells> large(rig.m, make_large());
  const MutatorThread& thread = *MutatorThread::current();
  ASSERT_NE(thread.masks.tracked, 0U);
  EXPECT_TRUE(test::eventually([&] {
    for (int i = 0; i < 100'000; ++i) old->link = old;
    rig.m.poll();
    return thread.masks.tracked == 0;
  }));
  old->any = large;  // Unrecorded, so a new watch must not take this object in.
  rig.m.make_array<Field<Cell>>(large_length);
  large = nullptr;
  EXPECT_TRUE(survives_a_pause());
}

TEST_F(Watched, OutlastsACycleThatItWasBornIn) {
  ASSERT_TRUE(rig.start_cycle(Phase::marking));
  old->any = make_large();
  rig.m.collect(Collection::young);
  rig.finish_cycle();
  EXPECT_TRUE(survives_a_pause());
  old->any = nullptr;
  EXPECT_FALSE(survives_a_pause());
}

class WatchedWithShortAgeing : public Watched {
 protected:
  WatchedWithShortAgeing() : Watched("tenuring=2") {}
};

TEST_F(WatchedWithShortAgeing, IsHeldByAnObjectThatIsPromoted) {
  const Root<Cell> holder(rig.m, rig.make_cell());
  for (int age = 0; age < 2; ++age) rig.m.collect(Collection::young);
  ASSERT_EQ(rig.kind_of(holder), RegionKind::survivor);
  expect_freed_once_let_go([&](Ref<Cells> large) { holder->any = large; });
  EXPECT_EQ(rig.kind_of(holder), RegionKind::old);
}

class WatchedWithScannedStacks : public Watched {
 protected:
  WatchedWithScannedStacks() : Watched("stacks=scanned") {}
};

TEST_F(WatchedWithScannedStacks, IsHeldByAPointerIntoItsLastRegion) {
  Field<Cell>* volatile inside = &make_large()[large_length - 1];
  EXPECT_TRUE(survives_a_pause());
  EXPECT_TRUE(is_cell(*inside, id));
}

}  // namespace
}  // namespace tessera::runtime::regional
