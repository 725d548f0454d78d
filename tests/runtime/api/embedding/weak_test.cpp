// Weak and soft references, ephemerons, and the weak-keyed map.
#include <tessera/weak_map.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(WeakReferences);

using Link = Ephemeron<Node, Node>;

TEST_P(WeakReferences, FollowALiveObjectAndAreClearedWithADeadOne) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  Local<Node> list(m, make_list(m, 100));
  const Local<Weak<Node>> weak(m, Weak<Node>::make(m, list));
  Local<Array<char>> large(m, m.make_array<char>(2 * mib));
  const Local<Weak<Array<char>>> to_large(m, Weak<Array<char>>::make(m, large));
  shake(m);
  EXPECT_TRUE(weak->get() == list && to_large->get() == large);
  EXPECT_TRUE(is_list(weak->get(), 100));
  list = nullptr;
  large = nullptr;
  m.collect();
  EXPECT_FALSE(weak->get());
  EXPECT_FALSE(to_large->get());
}

TEST_P(WeakReferences, AYoungCollectionClearsOneToAYoungObject) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Weak<Node>> weak(m, Weak<Node>::make(m, make_list(m, 1)));
  m.collect(Collection::young);
  EXPECT_FALSE(weak->get());
}

TEST_P(WeakReferences, ADeadOldObjectDoesNotKeepAYoungOneThroughAFullCollection) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  Local<Node> old(m, make_list(m, 1));
  m.collect();
  old->next = make_list(m, 1);
  const Local<Weak<Node>> weak(m, Weak<Node>::make(m, old->next));
  old = nullptr;
  m.collect();
  EXPECT_FALSE(weak->get());
}

TEST_P(WeakReferences, NullAndImmediatesAreHeldAsTheyAre) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Weak<Node>> null(m, Weak<Node>::make(m, nullptr));
  const Local<Weak<Tagged<>>> seven(m, Weak<Tagged<>>::make(m, Tagged<>::integer(7)));
  shake(m);
  EXPECT_FALSE(null->get());
  EXPECT_EQ(seven->get().integer(), 7);
}

TEST_P(WeakReferences, EntriesEndWithTheirObjects) {
  Heap heap(options("young=1M"));
  Mutator m(heap);
  const Local<Node> target(m, make_list(m, 1));
  const auto churn = [&] {
    for (int i = 0; i < 200'000; ++i) {
      Weak<Node>::make(m, target);
      if (i % 10'000 == 0) m.collect(Collection::young);
    }
    m.collect();
    return heap.statistics().metadata_bytes;
  };
  const std::size_t before = churn();
  EXPECT_LT(churn(), before + 2 * mib);  // They would take 8 MiB.
}

TEST_P(WeakReferences, AnEphemeronsValueLivesOnlyThroughItsKeyAndItself) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  Local<Node> key(m, make_list(m, 1));
  const auto link_to = [&](Local<Weak<Node>>& watch) {
    const Local<Node> value(m, m.make<Node>(key, 2U));
    watch = Weak<Node>::make(m, value);
    return Link::make(m, key, value);
  };
  Local<Weak<Node>> of_kept(m);
  Local<Weak<Node>> of_dropped(m);
  const Local<Link> kept(m, link_to(of_kept));
  link_to(of_dropped);
  shake(m);
  EXPECT_TRUE(kept->key() == key && is_list(kept->value(), 2) &&
              kept->value_for(key) == of_kept->get());
  EXPECT_FALSE(kept->value_for(kept->value()));
  EXPECT_FALSE(of_dropped->get());

  key = nullptr;
  m.collect();
  EXPECT_FALSE(kept->key() || kept->value() || of_kept->get());
}

TEST_P(WeakReferences, ALongChainOfEphemeronsIsFollowedWhateverItsOrder) {
  constexpr std::size_t length = 50'000;
  Heap heap(precise());
  Mutator m(heap);
  const Local<Array<Field<Link>>> links(m, m.make_array<Field<Link>>(length));
  Local<Node> head(m, m.make<Node>(nullptr, 0U));
  for (std::size_t i = 0; i < length; ++i) {
    const Local<Node> key(m, m.make<Node>(nullptr, i + 1));
    links[i] = Link::make(m, key, head);
    head = key;
  }
  shake(m);
  for (std::size_t i = 0; i < length; ++i) ASSERT_EQ(links[i]->value()->value, i);
  head = nullptr;
  m.collect();
  EXPECT_TRUE(std::ranges::none_of(
      *links, [](const Field<Link>& link) { return static_cast<bool>(link->key()); }));
}

TEST_P(WeakReferences, SoftOnesLastWhileThereIsRoomAndGoBeforeMemoryRunsOut) {
  using Cached = Soft<Array<std::uint64_t>>;
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Array<Field<Cached>>> cache(m, m.make_array<Field<Cached>>(2000));
  const auto fill = [&](std::size_t count) {
    for (std::size_t i = 0; i < count; ++i)
      cache[i] = Cached::make(m, m.make_array<std::uint64_t>(20 * kib / 8));
  };
  const auto held = [&] {
    return std::ranges::count_if(*cache,
                                 [](const Field<Cached>& soft) { return soft && soft->get(); });
  };
  fill(200);
  shake(m);
  shake(m);
  EXPECT_EQ(held(), 200);
  fill(2000);
  EXPECT_LT(held(), 820);
  EXPECT_TRUE(m.try_make_array<char>(13 * mib));
}

TEST_P(WeakReferences, UnderPressureOnlyTheSoftOnesInUseAreKept) {
  Heap heap(precise("soft-heap=4M"));
  Mutator m(heap);
  const Local<Array<char>> ballast(m, m.make_array<char>(4 * mib));
  const Local<Soft<Node>> used(m, Soft<Node>::make(m, make_list(m, 3)));
  const Local<Soft<Node>> unused(m, Soft<Node>::make(m, make_list(m, 3)));
  for (int i = 0; i < 3; ++i) {
    m.collect();
    ASSERT_TRUE(is_list(used->get(), 3));
  }
  EXPECT_FALSE(unused->get());
}

TEST_P(WeakReferences, AWeakMapKeepsJustTheEntriesOfLiveKeys) {
  using Map = WeakMap<Node, Node>;
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Map> map(m, m.make<Map>());
  const Local<Array<Field<Node>>> keys(m, m.make_array<Field<Node>>(1000));
  for (std::size_t i = 0; i < 4 * keys->size(); ++i) {
    const Local<Node> key(m, m.make<Node>(nullptr, i));
    if (i % 4 == 0) keys[i / 4] = key;
    for (const std::size_t value : {std::size_t{0}, i}) {
      const Ref<Node> back_to_key = m.make<Node>(key, value);
      Map::put(m, map, key, back_to_key);
    }
  }
  EXPECT_TRUE(map->erase(keys[0]));
  EXPECT_FALSE(map->erase(keys[0]) || map->contains(keys[0]) || map->get(nullptr));
  shake(m);
  for (std::size_t i = 1; i < keys->size(); ++i) ASSERT_EQ(map->get(keys[i])->value, 4 * i);
  std::size_t entries = 0;
  for (std::size_t position = 0; const Ref<Link> entry = map->next(position); ++entries) {
    ASSERT_TRUE(entry->value()->next == entry->key());
  }
  EXPECT_EQ(entries, keys->size() - 1);
}

}  // namespace
}  // namespace tessera::test
