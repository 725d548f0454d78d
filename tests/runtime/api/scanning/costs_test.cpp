// What is pinned, however much of it and for however long, costs neither the heap's room nor its
// ability to free the rest.
#include <deque>
#include <tessera/vector.hpp>
#include <tessera/weak.hpp>
#include <thread>

#include "tests/runtime/api/scanning/fixture.hpp"

namespace tessera::test {
namespace {

class PinnedObjects : public CollectorTest {
  void SetUp() override { wipe_dead_frames(); }
};
INSTANTIATE_TEST_SUITE_P(Every, PinnedObjects, ::testing::ValuesIn(collectors),
                         [](const auto& each) { return std::string(each.param); });

Options pinning_options(std::string_view collector, std::string_view rest = "") {
  return without_slow_checks(Options::parse(
      rest, Options::parse("heap=8M,region=128K,verify=on,collector=" + std::string(collector))));
}

/// So that `work` leaves no stale word on the caller's stack.
template <class Work>
void on_a_passing_thread(Heap& heap, Work work) {
  std::thread([&] {
    Mutator m(heap);
    work(m);
  }).join();
}

struct World;
struct Citizen {
  Field<World> world;
  Field<Citizen> next;
  std::array<std::size_t, 12> papers;
  static constexpr auto fields = tessera::fields<Citizen>(&Citizen::world, &Citizen::next);
};
struct World {
  Field<Citizen> citizens;
  static constexpr auto fields = tessera::fields<World>(&World::citizens);
};
constexpr std::size_t population = 10'000;

/// The world is young for as long as this frame points at it, and its citizens become old.
[[gnu::noinline]] void populate(Mutator& m, Root<World>& root) {
  const Ref<World> world = m.make<World>();
  for (std::size_t i = 0; i < population; ++i)
    world->citizens = m.make<Citizen>(world, world->citizens);
  shake(m);
  shake(m);
  root = world;
  EXPECT_EQ(world->citizens->world, world);
}

[[gnu::noinline]] std::size_t count_loyal(const Root<World>& root) {
  const Ref<World> world = root;
  std::size_t count = 0;
  for (Ref<Citizen> each = world->citizens; each; each = each->next)
    count += each->world == world ? 1U : 0U;
  return count;
}

TEST_P(PinnedObjects, OneThatManyOldObjectsReferToMovesAndDiesOnceItIsLetGo) {
  Heap heap(pinning_options(GetParam()));
  on_a_passing_thread(heap, [](Mutator& m) {
    Root<World> root(m);
    populate(m, root);
    for (int round = 0; round < 3; ++round) {
      wipe_dead_frames();
      shake(m);
      ASSERT_EQ(count_loyal(root), population);
    }
    populate(m, root);
  });
  Mutator m(heap);
  m.collect();
  EXPECT_LT(heap.statistics().live_bytes, population * sizeof(Citizen) / 2);
}

TEST_P(PinnedObjects, ThoseThatWereLetGoAreFreedWithNoExplicitCollection) {
  Heap heap(pinning_options(GetParam(), "young=512K"));
  Mutator m(heap);
  for (int round = 0; round < (sanitized ? 12 : 24); ++round) {  // The heap holds seven.
    [&]() __attribute__((noinline)) {
      const Ref<World> world = m.make<World>();
      for (std::size_t i = 0; i < population; ++i)
        world->citizens = m.make<Citizen>(world, world->citizens);
      make_garbage(m, 2 * mib);
      EXPECT_EQ(world->citizens->world, world);
    }
    ();
    wipe_dead_frames();
  }
}

struct Queue {
  Field<Node> head;
  Field<Node> tail;
  static constexpr auto fields = tessera::fields<Queue>(&Queue::head, &Queue::tail);
};

TEST_P(PinnedObjects, AQueueDoesNotKeepTheNodeThatLiesBeforeIt) {
  Heap heap(pinning_options(GetParam()));
  Root<Queue> root;
  Root<Weak<Node>> watch;
  on_a_passing_thread(heap, [&](Mutator& m) {
    const Ref<Node> first = m.make<Node>();
    root = m.make<Queue>(first, first);
    ASSERT_EQ(detail::Raw::word(root.get()), detail::Raw::word(first) + node_bytes);
    watch = Weak<Node>::make(m, first);
    first->next = m.make<Node>(nullptr, 7U);
    root->head = first->next;
    root->tail = first->next;
  });
  Mutator m(heap);
  const Ref<Queue> queue = root;
  m.collect();
  EXPECT_FALSE(watch->get());
  EXPECT_EQ(queue->head->value, 7U);
}

/// Fills most of the heap with old objects, and keeps a pin on one in every few kilobytes.
[[gnu::noinline]] std::deque<Pin> pin_all_over_the_old_generation(Mutator& m) {
  constexpr std::size_t count = 5 * mib / 256;
  const Root all(m, m.make_array<Field<Array<std::byte>>>(count));
  for (std::size_t i = 0; i < count; ++i) all[i] = m.make_array<std::byte>(240, std::byte{7});
  m.collect();
  std::deque<Pin> pins;
  for (std::size_t i = 0; i < count; i += 128) pins.emplace_back(m, all[i]);
  return pins;
}

bool are_whole(const std::deque<Pin>& pins) {
  return std::ranges::all_of(pins, [](const Pin& pin) {
    return std::ranges::count(pin.bytes(), std::byte{7}) == std::ssize(pin.bytes());
  });
}

TEST_P(PinnedObjects, TheRoomBetweenOldOnesIsFilled) {
  Heap heap(pinning_options(GetParam()));
  std::deque<Pin> pins;
  on_a_passing_thread(heap, [&](Mutator& m) { pins = pin_all_over_the_old_generation(m); });
  Mutator m(heap);
  const Root world(m, m.make<World>());
  constexpr std::size_t count = 6 * mib / (8 + sizeof(Citizen));
  for (std::size_t i = 0; i < count; ++i) world->citizens = m.make<Citizen>(world, world->citizens);
  EXPECT_EQ(count_loyal(world), count);
  EXPECT_TRUE(are_whole(pins));
}

TEST_P(PinnedObjects, TheRoomBetweenThemPaysForALargeObject) {
  Heap heap(pinning_options(GetParam()));
  std::deque<Pin> pins;
  on_a_passing_thread(heap, [&](Mutator& m) { pins = pin_all_over_the_old_generation(m); });
  Mutator m(heap);
  const auto large = m.make_array<std::byte>(5 * mib, std::byte{1});
  shake(m);
  EXPECT_LE(heap.statistics().used_bytes, heap.options().heap);
  EXPECT_EQ(std::ranges::count(*large, std::byte{1}), 5 * mib);
  EXPECT_TRUE(are_whole(pins));
}

TEST_P(PinnedObjects, RoomThatOpensBetweenThemLaterPaysForAnotherLargeObject) {
  Heap heap(pinning_options(GetParam()));
  Mutator m(heap);
  constexpr std::size_t count = 5 * mib / 256;
  const Root all(m, m.make_array<Field<Array<std::byte>>>(count));
  std::deque<Pin> pins;
  for (std::size_t i = 0; i < count; ++i) all[i] = m.make_array<std::byte>(240, std::byte{7});
  m.collect();
  for (std::size_t i = 0; i < count; ++i) {
    if (i % 128 == 0) pins.emplace_back(m, all[i]);
    if (i % 128 > 64) all[i] = nullptr;
  }
  const Root first(m, m.make_array<std::byte>(3 * mib));
  for (std::size_t i = 0; i < count; ++i) all[i] = nullptr;
  wipe_dead_frames();
  EXPECT_EQ(m.make_array<std::byte>(2 * mib + 512 * kib)->size(), 2 * mib + 512 * kib);
  EXPECT_TRUE(are_whole(pins));
}

TEST_P(PinnedObjects, AnIdleProgramGetsTheRoomBetweenThemBack) {
  Heap heap(
      pinning_options(GetParam(), "heap=64M,region=1M,young=32M,uncommit-delay=50ms,verify=off"));
  std::deque<Pin> pins;
  {
    Mutator m(heap);
    for (int i = 0; i < 60; ++i) {
      pins.emplace_back(m, m.make_array<std::byte>(240, std::byte{7}));
      make_garbage(m, 512 * kib);
    }
  }
  EXPECT_TRUE(eventually([&] { return heap.statistics().committed_bytes < 12 * mib; }));
  EXPECT_TRUE(are_whole(pins));
}

TEST_P(PinnedObjects, ALargeArrayThatIsPinnedGrowsWhileEveryChanceToCollectIsTaken) {
  Heap heap(pinning_options(GetParam(), "heap=16M,verify=stress"));
  Mutator m(heap);
  const Local<Vector<std::size_t>> numbers(m, m.make<Vector<std::size_t>>());
  Vector<std::size_t>::resize(m, numbers, 16 * kib);
  for (std::size_t size = 32 * kib; size <= 256 * kib; size += 32 * kib) {
    const std::size_t* volatile const first = &(*numbers)[0];
    Vector<std::size_t>::resize(m, numbers, size);
    (*numbers)[size - 1] = size;
    ASSERT_EQ(*first, 0U);
  }
  EXPECT_EQ((*numbers)[32 * kib - 1], 32 * kib);
}

TEST_P(PinnedObjects, TheStatisticsCountThem) {
  Heap heap(pinning_options(GetParam(), "stacks=precise"));
  Mutator m(heap);
  std::deque<Pin> pins;
  for (int i = 0; i < 10; ++i) pins.emplace_back(m, m.make_array<std::byte>(48));
  m.collect(Collection::young);
  EXPECT_EQ(heap.statistics().pinned_objects, 10U);
  EXPECT_EQ(heap.statistics().pinned_bytes, 10U * 64);
  EXPECT_NE(to_prometheus(heap.statistics()).find("tessera_pinned_bytes 640\n"), std::string::npos);
  pins.clear();
  m.collect();
  EXPECT_EQ(heap.statistics().pinned_objects, 0U);
}

}  // namespace
}  // namespace tessera::test
