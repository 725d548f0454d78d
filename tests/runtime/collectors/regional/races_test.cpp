// What a program may do while a cycle is held before each of its steps. The verifier checks every
// pause, so a lost object is named at the pause that loses it.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tests/runtime/collectors/regional/rig.hpp"
#include "tests/support/lists.hpp"

namespace tessera::runtime::regional {
namespace {

class AtPhase : public ::testing::TestWithParam<Phase> {};

INSTANTIATE_TEST_SUITE_P(Every, AtPhase,
                         ::testing::Values(Phase::root_regions, Phase::marking, Phase::remark,
                                           Phase::rebuilding, Phase::cleanup, Phase::clearing,
                                           Phase::mixed),
                         [](const auto& each) { return name_of(each.param); });

/// Finishes the cycle by its own means, and overwrites whatever that frees.
void finish(Rig& rig) {
  const Statistics before = rig.statistics();
  rig.finish_cycle();
  EXPECT_EQ(rig.statistics().full_collections, before.full_collections);
  EXPECT_GT(rig.statistics().mixed_collections, 0U);
  test::make_garbage(rig.m, rig.runtime.options.heap - rig.space.used_bytes() - 4 * region_bytes);
}

/// Every kind of place that can hold a reference, with a slot for each of `routes`.
class Places {
 public:
  enum Kind { old, large, local, root, survivor, eden };
  static constexpr std::size_t kinds = 6;
  static constexpr std::size_t routes = kinds * kinds;

  /// The first `routes` cells of the table are the old places.
  explicit Places(Rig& rig)
      : rig_(rig),
        large_(rig.m, rig.m.make_array<Field<Cell>>(large_length)),
        survivors_(rig.m, rig.m.make_array<Field<Cell>>(routes)) {
    for (auto& each : locals_) each.emplace(rig.m);
  }
  Places(const Places&) = delete;
  Places& operator=(const Places&) = delete;

  void add_eden() {
    EXPECT_EQ(rig_.kind_of(survivors_), RegionKind::survivor);
    eden_ = rig_.m.make_array<Field<Cell>>(routes);
  }

  template <class Use>
  void with(std::size_t kind, std::size_t route, Use use) {
    switch (static_cast<Kind>(kind)) {
      case old:
        return use(rig_.table[route]->other);
      case large:
        return use(large_[route * (large_length / routes)]);
      case local:
        return use(*locals_[route]);
      case root:
        return use(roots_[route]);
      case survivor:
        return use(survivors_[route]);
      case eden:
        return use(eden_[route]);
    }
  }

  Ref<Cell> take(std::size_t kind, std::size_t route) {
    Ref<Cell> cell;
    with(kind, route, [&](auto& slot) {
      cell = slot;
      slot = nullptr;
    });
    return cell;
  }
  void put(std::size_t kind, std::size_t route, Ref<Cell> cell) {
    with(kind, route, [&](auto& slot) { slot = cell; });
  }

 private:
  Rig& rig_;
  Root<Cells> large_;
  Root<Cells> survivors_;
  Root<Cells> eden_;
  std::array<std::optional<Local<Cell>>, routes> locals_;
  std::array<Root<Cell>, routes> roots_;
};

/// Moves the only reference to an old cell from each kind of place to each, then runs `next`.
void move_only_references(Phase phase, os::FunctionRef<void(Rig&)> next) {
  Rig rig;
  rig.make_sparse_regions(16);
  for (Field<Cell>& cell : *rig.table) cell->link = nullptr;
  Places places(rig);
  const auto from = [](std::size_t route) { return route / Places::kinds; };
  const auto to = [](std::size_t route) { return route % Places::kinds; };
  const auto at_snapshot = [&](std::size_t route) {
    return std::min<std::size_t>(from(route), Places::survivor);
  };

  std::array<std::size_t, Places::routes> ids{};
  std::array<Offset, Places::routes> offsets{};
  for (std::size_t route = 0; route < Places::routes; ++route) {
    Field<Cell>& entry = rig.table[Places::routes + 4 * route];
    ids[route] = entry->id;
    offsets[route] = rig.offset_of(entry);
    places.put(at_snapshot(route), route, entry);
    entry = nullptr;
  }
  ASSERT_TRUE(rig.start_cycle(phase));
  places.add_eden();
  for (std::size_t route = 0; route < Places::routes; ++route) {
    places.put(from(route), route, places.take(at_snapshot(route), route));
    places.put(to(route), route, places.take(from(route), route));
  }
  next(rig);
  finish(rig);

  std::size_t evacuated = 0;
  for (std::size_t route = 0; route < Places::routes; ++route) {
    const Ref<Cell> cell = places.take(to(route), route);
    EXPECT_TRUE(is_cell(cell, ids[route])) << "from " << from(route) << " to " << to(route);
    evacuated += rig.offset_of(cell) != offsets[route] ? 1U : 0U;
  }
  EXPECT_GT(evacuated, Places::routes / 2);
}

TEST_P(AtPhase, TheOnlyReferenceMayMove) {
  move_only_references(GetParam(), [](Rig& /*rig*/) {});
}

TEST_P(AtPhase, TheOnlyReferenceMayMoveBeforeAYoungPause) {
  move_only_references(GetParam(), [](Rig& rig) { rig.m.collect(Collection::young); });
}

TEST_P(AtPhase, TheOnlyReferenceMayMoveBeforeASweep) {
  move_only_references(GetParam(), [](Rig& rig) { rig.sweep(); });
}

TEST_P(AtPhase, TheOnlyReferenceMayMoveWhileAThreadHelps) {
  move_only_references(GetParam(), [](Rig& rig) { rig.help(3); });
}

/// Puts a new cell, the only holder of an old one, in `other` of every fourth cell of the table.
void hide_behind_young_cells(Rig& rig) {
  for (std::size_t i = 0; i < rig.table->size(); i += 4) {
    const Ref<Cell> young = rig.make_cell();
    young->link = rig.table[i + 1];
    rig.table[i + 1] = nullptr;
    rig.table[i]->link = rig.table[i + 2]->link = rig.table[i + 3]->link = nullptr;
    young->link->link = nullptr;
    rig.table[i]->other = young;
  }
}

TEST_P(AtPhase, ObjectsMayBePromoted) {
  Rig rig("tenuring=1");
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(GetParam()));
  hide_behind_young_cells(rig);
  const Picture before = picture_of(rig.table);
  for (int i = 0; i < 2; ++i) rig.m.collect(Collection::young);
  EXPECT_EQ(rig.kind_of(rig.table[0]->other), RegionKind::old);
  finish(rig);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST_P(AtPhase, ObjectsMayBePromotedInPlace) {
  Rig rig("tenuring=0");
  rig.make_sparse_regions(16);
  ASSERT_TRUE(rig.start_cycle(GetParam()));
  hide_behind_young_cells(rig);
  const Picture before = picture_of(rig.table);
  const Offset place = rig.offset_of(rig.table[0]->other);
  // A region stays if more of it was alive last time than there is room for.
  rig.space[rig.space.geometry.region(place)].live = 2 * rig.heap.options().heap;
  rig.m.collect(Collection::young);
  EXPECT_EQ(rig.kind_of(rig.table[0]->other), RegionKind::old);
  EXPECT_EQ(rig.offset_of(rig.table[0]->other), place);
  finish(rig);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST_P(AtPhase, LargeObjectsMayComeAndGo) {
  Rig rig;
  rig.make_sparse_regions(16);
  Root<Bytes> bytes(rig.m, rig.m.make_array<std::byte>(2 * region_bytes));
  const RegionIndex region_of_bytes = rig.region_of(bytes);
  ASSERT_TRUE(rig.start_cycle(GetParam()));

  // An array that is newer than the snapshot takes over as the only way to every cell.
  const Ref<Cells> large = rig.m.make_array<Field<Cell>>(large_length);
  for (std::size_t i = 0; i < rig.table->size(); ++i) {
    large[i * (large_length / rig.table->size())] = rig.table[i];
    rig.table[i] = nullptr;
  }
  rig.table = large;
  const Picture before = picture_of(rig.table);
  bytes = nullptr;
  rig.m.collect(Collection::young);
  EXPECT_EQ(rig.space[region_of_bytes].kind, RegionKind::free);
  finish(rig);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST_P(AtPhase, ObjectsMayBePinned) {
  Rig rig;
  const Root<Bytes> old(rig.m, rig.m.make_array<std::byte>(64, std::byte{1}));
  rig.make_sparse_regions(16);
  const Picture before = picture_of(rig.table);
  ASSERT_TRUE(rig.start_cycle(GetParam()));
  if (GetParam() >= Phase::rebuilding) {
    ASSERT_TRUE(rig.sets.is_tracked(rig.region_of(old)));
  }
  const Root<Bytes> young(rig.m, rig.m.make_array<std::byte>(64, std::byte{2}));
  const std::array pins{Pin(rig.m, old), Pin(rig.m, young)};
  const std::array places{rig.offset_of(old), rig.offset_of(young)};
  rig.m.collect(Collection::young);
  finish(rig);

  EXPECT_EQ(rig.offset_of(old), places[0]);
  EXPECT_EQ(rig.offset_of(young), places[1]);
  EXPECT_EQ(std::ranges::count(pins[0].bytes(), std::byte{1}), 64);
  EXPECT_EQ(std::ranges::count(pins[1].bytes(), std::byte{2}), 64);
  EXPECT_TRUE(picture_of(rig.table) == before);
}

TEST_P(AtPhase, AFullCollectionAbortsTheCycleAndTheNextStartsClean) {
  Rig rig;
  rig.make_sparse_regions(4);
  ASSERT_TRUE(rig.start_cycle(GetParam()));
  // Leave something in every buffer, queue, set and card table.
  rig.help(2);
  hide_behind_young_cells(rig);
  rig.sweep();
  rig.table[2]->other = rig.table[0]->other;
  const Picture before = picture_of(rig.table);
  rig.m.collect(Collection::full);

  EXPECT_EQ(rig.cycle.phase(), Phase::idle);
  EXPECT_EQ(rig.space.recording, Recording::nothing);
  EXPECT_EQ(rig.sets.bytes(), 0U);
  EXPECT_FALSE(rig.sets.any_tracked());
  EXPECT_TRUE(picture_of(rig.table) == before);

  // The cycle's thread wakes with the aborted phase in hand, and finds another cycle running.
  const std::size_t live = rig.statistics().live_bytes;
  rig.collector.ask_for_old_collection();
  rig.m.collect(Collection::young);
  ASSERT_TRUE(rig.run_to(Phase::root_regions));
  ASSERT_TRUE(rig.run_to(Phase::rebuilding));
  EXPECT_EQ(rig.statistics().live_bytes, live);
  rig.finish_cycle();
  EXPECT_TRUE(picture_of(rig.table) == before);
}

std::size_t threads_of_heaps() {
  std::size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name.starts_with("tessera-") ? 1U : 0U;
  }
  return count;
}

TEST_P(AtPhase, TheHeapMayBeDestroyed) {
  for (const bool released : {false, true}) {
    {
      Rig rig("workers=3");
      rig.make_sparse_regions(16);
      ASSERT_TRUE(rig.start_cycle(GetParam()));
      hide_behind_young_cells(rig);
      EXPECT_GT(threads_of_heaps(), 0U);
      rig.collector.refinement().request(2, 0);
      if (released) rig.cycle.breakpoint.set(std::nullopt);
    }
    EXPECT_TRUE(test::eventually([] { return threads_of_heaps() == 0; }));
  }
}

}  // namespace
}  // namespace tessera::runtime::regional
