// Objects that are born in the old generation's free runs. The verifier checks every pause.
#include <tessera/compiled.h>
#include <functional>
#include <tessera/string.hpp>
#include <tessera/weak.hpp>
#include <thread>

#include "tests/runtime/collectors/regional/rig.hpp"
#include "tests/support/background.hpp"
#include "tests/support/lists.hpp"

namespace tessera::runtime::regional {
namespace {

/// Has runs, and makes every small object in them when it can.
struct PretenuringRig : Rig {
  explicit PretenuringRig(const std::string& options = "") : Rig("pretenure=all," + options) {
    make_runs();
    m.collect(Collection::young);
  }

  /// The first object of a type after a pause is young.
  template <class Make>
  auto make_old(Make make) {
    auto object = make();
    for (int tries = 0; tries < 2000 && kind_of(object) != RegionKind::old; ++tries)
      object = make();
    EXPECT_EQ(kind_of(object), RegionKind::old);
    return object;
  }
  Ref<Cell> make_old_cell() {
    return make_old([&] { return make_cell(); });
  }
  Ref<Cell> make_young_cell() {
    m.collect(Collection::young);
    const Ref<Cell> cell = make_cell();
    EXPECT_EQ(kind_of(cell), RegionKind::eden);
    return cell;
  }
};

/// Makes a type too large to want runs of its own size.
using Padding = std::array<std::size_t, 8>;

struct Holder {
  Field<Cell> held;
  Padding padding;
  static constexpr auto fields = tessera::fields<Holder>(&Holder::held);
};

TEST(Pretenured, ObjectsFillRunsAndAreNeverCopied) {
  PretenuringRig rig;
  const std::size_t regions = rig.space.old_regions();
  const Statistics before = rig.statistics();
  constexpr std::size_t count = 2 * region_bytes / cell_bytes;
  for (std::size_t i = 0; i < count; ++i) {
    const Ref<Cell> cell = rig.make_cell();
    rig.table[i]->other = cell;
  }
  rig.m.collect(Collection::young);
  const Statistics after = rig.statistics();
  EXPECT_EQ(rig.space.old_regions(), regions);
  EXPECT_LT(after.copied_bytes - before.copied_bytes, count * cell_bytes / 10);
  EXPECT_GT(after.pretenured_bytes - before.pretenured_bytes, count * cell_bytes * 9 / 10);
  EXPECT_GE(after.allocated_bytes - before.allocated_bytes, count * cell_bytes);
  EXPECT_EQ(picture_of(rig.table).cells.size(), rig.table->size() + count);
}

TEST(Pretenured, ArraysAndStringsAreWhole) {
  PretenuringRig rig;
  const Local<Cells> cells(rig.m, rig.make_old([&] { return rig.m.make_array<Field<Cell>>(20); }));
  const Local<Array<int>> sevens(rig.m, rig.make_old([&] { return rig.m.make_array<int>(21, 7); }));
  const std::string age(100, 'a');
  const Local<String> text(rig.m, rig.make_old([&] { return String::make(rig.m, "old ", age); }));
  rig.m.collect(Collection::young);
  EXPECT_EQ(std::ranges::count_if(*cells, [](Ref<Cell> cell) { return !cell; }), 20);
  EXPECT_EQ(std::ranges::count(*sevens, 7), 21);
  EXPECT_EQ(text->view(), "old " + age);
}

TEST(Pretenured, WhatAConstructorStoresIsRemembered) {
  PretenuringRig rig;
  Local<Cell> young(rig.m, rig.make_young_cell());
  const std::size_t id = young->id;
  const auto make = [&] { return rig.m.make<Holder>(young); };
  const Local<Holder> first(rig.m, rig.make_old(make));
  // On another card, and the last to be made before the pause.
  for (int i = 0; i < 100; ++i) rig.m.make<Holder>();
  const Local<Holder> last(rig.m, rig.make_old(make));
  young = nullptr;
  rig.m.collect(Collection::young);
  test::make_garbage(rig.m, 4 * region_bytes);
  EXPECT_TRUE(is_cell(first->held, id));
  EXPECT_TRUE(is_cell(last->held, id));
}

struct Waiter {
  Waiter(Ref<Cell> late, const std::function<void()>& wait) {
    wait();
    ::new (&held) Field<Cell>(late);  // As a member's initialiser would.
    wait();
  }

  Field<Cell> held;
  Padding padding{};
  static constexpr auto fields = tessera::fields<Waiter>(&Waiter::held);
};

TEST(Pretenured, AConstructorMayWaitThroughCollections) {
  PretenuringRig rig("stacks=scanned");
  const Ref<Cell> young = rig.make_young_cell();  // Pinned, so it is the verifier that checks.
  int collections = 0;
  const std::function<void()> wait = [&] {
    if (MutatorThread::current()->unfinished == 0) return;
    std::thread([&] { Mutator(rig.heap).collect(Collection::young); }).join();
    ++collections;
  };
  const Ref<Waiter> waiter = rig.make_old([&] { return rig.m.make<Waiter>(young, wait); });
  EXPECT_EQ(collections, 2);
  rig.m.collect(Collection::young);
  EXPECT_EQ(waiter->held, young);
}

struct Thrower {
  Thrower() : held([]() -> Ref<Cell> { throw std::domain_error("no cell"); }()) {}

  Field<Cell> held;
  Padding padding{};
  static constexpr auto fields = tessera::fields<Thrower>(&Thrower::held);
};

TEST(Pretenured, AConstructorMayThrow) {
  PretenuringRig rig;
  const std::uint64_t before = rig.statistics().pretenured_bytes;
  for (int i = 0; i < 1000; ++i) EXPECT_THROW(rig.m.make<Thrower>(), std::domain_error);
  rig.make_old_cell();
  rig.m.collect(Collection::young);
  EXPECT_GT(rig.statistics().pretenured_bytes - before, 900 * (word_bytes + sizeof(Thrower)));
}

class PretenuredAt : public ::testing::TestWithParam<Phase> {};

INSTANTIATE_TEST_SUITE_P(Every, PretenuredAt,
                         ::testing::Values(Phase::root_regions, Phase::marking, Phase::remark,
                                           Phase::cleanup, Phase::clearing),
                         [](const auto& each) { return name_of(each.param); });

/// The marking meets those that hang on the table, and not those in the young array. The sweep of
/// the cards finds the young cell only if it takes the pretenured ones for alive.
TEST_P(PretenuredAt, ObjectsAndWhatTheyHoldOutliveTheCycle) {
  PretenuringRig rig;
  constexpr std::size_t count = 100;
  ASSERT_TRUE(rig.start_cycle(GetParam()));
  const Root<Cells> unmet(rig.m, rig.m.make_array<Field<Cell>>(count));
  const Local<Cell> young(rig.m, rig.make_cell());
  ASSERT_EQ(rig.kind_of(young), RegionKind::eden);
  for (std::size_t i = 0; i < count; ++i) {
    const Ref<Cell> met = rig.make_old_cell();
    met->link = young;
    rig.table[i]->other = met;
    const Ref<Cell> other = rig.make_old_cell();
    other->link = young;
    unmet[i] = other;
  }
  rig.sweep();
  const auto pictures = [&] { return std::pair(picture_of(rig.table), picture_of(unmet)); };
  const auto before = pictures();
  rig.finish_cycle();
  rig.m.collect(Collection::young);
  rig.make_chain(8 * region_bytes / cell_bytes);  // Overwrites every run.
  rig.m.collect(Collection::young);
  EXPECT_TRUE(pictures() == before);
}

TEST(Pretenured, ObjectsThatAMarkingMeetsAreCountedOnce) {
  std::array<std::size_t, 2> live{};
  for (const bool is_met : {false, true}) {
    PretenuringRig rig;
    ASSERT_TRUE(rig.start_cycle(Phase::marking));
    for (std::size_t i = 0; i < 100; ++i) {
      const Ref<Cell> cell = rig.make_old_cell();
      if (is_met) rig.table[i]->other = cell;
    }
    rig.finish_cycle();
    live.at(is_met ? 1 : 0) = rig.statistics().live_bytes;
  }
  EXPECT_EQ(live[0], live[1]);
}

TEST(Pretenured, AWeakReferenceToOneThatIsBornDuringAMarkingLasts) {
  PretenuringRig rig;
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  const Local<Cell> cell(rig.m, rig.make_old_cell());
  const Local<Weak<Cell>> weak(rig.m, Weak<Cell>::make(rig.m, cell));
  rig.finish_cycle();
  EXPECT_EQ(weak->get(), cell.get());
}

TEST(Pretenured, NothingIsWhileWeakReferencesAreJudged) {
  PretenuringRig rig;
  const Local<Weak<Cells>> weak(rig.m, Weak<Cells>::make(rig.m, rig.table));
  ASSERT_TRUE(rig.start_cycle(Phase::remark));
  rig.stopped([&](Pause&) { ASSERT_TRUE(rig.runtime.references.of(Generation::old).advance()); });
  rig.m.collect(Collection::young);
  for (int i = 0; i < 500; ++i) ASSERT_EQ(rig.kind_of(rig.make_cell()), RegionKind::eden);
  rig.finish_cycle();
}

TEST(Pretenured, ObjectsAreInTheCensusAndTheProfile) {
  PretenuringRig rig("sampling=on,sample-interval=4K");
  const std::size_t count = rig.table->size();
  for (std::size_t i = 0; i < count; ++i) {
    const Ref<Holder> holder = rig.make_old([&] { return rig.m.make<Holder>(); });
    rig.table[i]->any = holder;
  }
  const auto is_holder = [](std::string_view type) { return type.ends_with("Holder"); };
  const std::vector<TypeCount> census = rig.m.census();
  const auto row = std::ranges::find_if(census, is_holder, &TypeCount::type);
  ASSERT_NE(row, census.end());
  EXPECT_EQ(row->objects, count);

  double sampled = 0;
  for (const Profile::Share& share : rig.runtime.profile.allocated())
    sampled += is_holder(share.site->type) ? share.amount.objects : 0;
  EXPECT_GT(sampled, real(count) / 8);
  EXPECT_LT(sampled, real(count) * 4);
}

TEST(Pretenured, TypesAreStillYoungInAnotherHeap) {
  PretenuringRig rig;
  rig.make_old([&] { return rig.m.make<Holder>(); });
  ASSERT_NE(detail::type_key<Holder>.bytes & barriers::TypeKey::pretenured, 0U);
  Heap other(Options::parse("collector=parallel,heap=8M"));
  Mutator m(other);
  const Space& space = Runtime::of(other).space;
  const Address holder(detail::Raw::word(m.make<Holder>()));
  EXPECT_EQ(space[space.geometry.region(holder)].kind, RegionKind::eden);
  EXPECT_EQ(detail::type_key<Holder>.bytes, word_bytes + sizeof(Holder));
}

TEST(Pretenured, TypesOfCAreZeroedAndKeepTheirShape) {
  PretenuringRig rig;
  constexpr std::array<std::size_t, 1> slots{8};
  tessera_layout layout{};
  layout.name = "record";
  layout.bytes = 80;
  layout.slots = slots.data();
  layout.slot_count = slots.size();
  const tessera_type* const record = tessera_define(&layout);
  layout.slot_count = 0;
  layout.element_bytes = 8;
  const tessera_type* const numbers = tessera_define(&layout);
  tessera_mutator* const m = tessera_current();
  const auto words_of = [&](auto make, std::size_t count) {
    const auto* const data = static_cast<const Word*>(tessera_data(
        detail::Raw::word(rig.make_old([&] { return detail::Raw::ref<Any>(make()); }))));
    return std::vector(data, data + count);
  };
  EXPECT_EQ(words_of([&] { return tessera_new_array(m, numbers, 1); }, 11),
            (std::vector<Word>{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(words_of([&] { return tessera_new(m, record); }, 10), std::vector<Word>(10));

  std::size_t bytes = 0;
  std::uint64_t header = 0;
  EXPECT_TRUE(tessera_get_shape(record, &bytes, &header));
  EXPECT_EQ(bytes, 88U);
  // Its slots are set with no barrier, perhaps by generated code.
  for (int i = 0; i < 2000; ++i) {
    const tessera_ref raw = tessera_new_raw(m, record);
    tessera_init(static_cast<tessera_slot*>(tessera_data(raw)) + 1, 0);
    ASSERT_EQ(rig.kind_of(detail::Raw::ref<Any>(raw)), RegionKind::eden);
  }
}

struct Lasting {
  std::array<std::size_t, 7> numbers;
};
struct Passing {
  std::array<std::size_t, 7> numbers;
};

/// Replaces the entries of a table in turn if it `keeps`, and makes as much garbage. Returns the
/// shares of each type that were born old in the last half of its time.
std::pair<double, double> churn(Heap& heap, Mutator& m, Handle<Array<Field<Lasting>>> table,
                                bool keeps) {
  const Space& space = Runtime::of(heap).space;
  const auto is_old = [&](auto object) {
    return space[space.geometry.region(Address(detail::Raw::word(object)))].is_old() ? 1 : 0;
  };
  constexpr std::size_t half = 400'000;
  std::pair<double, double> shares;
  for (std::size_t i = 0; i < 2 * half; ++i) {
    const int passing = is_old(m.make<Passing>());
    const Ref<Lasting> lasting = m.make<Lasting>();
    if (keeps) table[i * 2'654'435'761U % table->size()] = lasting;
    if (i >= half) shares = {shares.first + is_old(lasting), shares.second + passing};
    if (i % 1024 == 0) test::await_collector(heap, m);
  }
  return {shares.first / half, shares.second / half};
}

TEST(Pretenuring, FollowsWhatSurvivesWithNoOptionForIt) {
  Heap heap(Options::parse("collector=regional,heap=64M,region=128K,young=1M,pause=1min"));
  Mutator m(heap);
  const Local<Array<Field<Lasting>>> table(m, m.make_array<Field<Lasting>>(100'003));
  // How many runs a cycle leaves depends on how long the cycles have taken.
  for (int round = 0;; ++round) {
    ASSERT_LT(round, 20);
    const auto [lasting, passing] = churn(heap, m, table, true);
    ASSERT_EQ(passing, 0);
    if (lasting > 0.05) break;
  }
  EXPECT_EQ(churn(heap, m, table, false), std::pair(0.0, 0.0));
}

}  // namespace
}  // namespace tessera::runtime::regional
