#include <map>
#include <random>
#include <ranges>
#include <tessera/ordered_map.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(OrderedMaps);

TEST_P(OrderedMaps, AgreeWithTheStandardMap) {
  using Lists = OrderedMap<int, Field<Node>>;
  static_assert(std::ranges::bidirectional_range<Lists>);
  Heap heap(options("verify=on,stacks=precise"));
  Mutator m(heap);
  const Local<Lists> map(m, m.make<Lists>());
  std::map<int, std::size_t> model;
  std::mt19937 random(1);
  for (int step = 0; step < 6000; ++step) {
    const auto key = static_cast<int>(random() % 400);
    if (const std::size_t length = random() % 5; length < 3) {
      const Ref<Node> list = make_list(m, length);
      ASSERT_EQ(Lists::put(m, map, key, list), model.insert_or_assign(key, length).second);
    } else {
      ASSERT_EQ(map->erase(key), model.erase(key) != 0);
    }
    if (step % 1000 == 0) shake(m);
    const auto agree = [&](Lists::Iterator found, auto wanted) {
      return wanted == model.end() ? found == map->end() : found->key() == wanted->first;
    };
    ASSERT_TRUE(agree(map->lower_bound(key), model.lower_bound(key)));
    ASSERT_TRUE(agree(map->upper_bound(key), model.upper_bound(key)));
    ASSERT_EQ(map->contains(key + 1), model.contains(key + 1));
  }
  const auto same = [](const Lists::Entry& entry, const auto& pair) {
    return entry.key() == pair.first && is_list(entry.value, pair.second);
  };
  EXPECT_EQ(map->size(), model.size());
  EXPECT_TRUE(std::ranges::equal(*map, model, same));
  EXPECT_TRUE(std::equal(std::reverse_iterator(map->end()), std::reverse_iterator(map->begin()),
                         model.rbegin(), model.rend(), same));
  for (auto at = map->begin(); at != map->end();) at = map->erase(at);
  EXPECT_TRUE(map->empty());
}

struct CountingLess {
  static inline int calls = 0;
  bool operator()(int a, int b) const {
    ++calls;
    return a < b;
  }
};

TEST_P(OrderedMaps, StayBalancedWhateverTheOrderOfChanges) {
  using Map = OrderedMap<int, int, CountingLess>;
  Heap heap(options());
  Mutator m(heap);
  const Local<Map> map(m, m.make<Map>());
  const auto height = [&] {
    int most = 0;
    for (const Map::Entry& entry : *map) {
      CountingLess::calls = 0;
      EXPECT_EQ(&*map->lower_bound(entry.key()), &entry);
      most = std::max(most, CountingLess::calls);
    }
    return most;
  };
  // An AVL tree of height h has at least Fibonacci(h + 2) - 1 nodes.
  for (int i = 0; i < 2000; ++i) Map::put(m, map, i % 2 == 0 ? i : 4000 - i, i);
  EXPECT_LE(height(), 15);
  for (int key = 0; key < 4000; ++key) {
    if (!std::has_single_bit(static_cast<unsigned>(key))) map->erase(key);
  }
  EXPECT_EQ(map->size(), 10U);
  EXPECT_LE(height(), 4);
}

struct ByValue {
  bool operator()(Ref<Node> a, Ref<Node> b) const { return a->value < b->value; }
};

TEST_P(OrderedMaps, OrderTextAndObjectsWhileEverythingMoves) {
  using Words = OrderedMap<Field<String>, int, std::greater<>>;
  using Ranks = OrderedMap<Field<Node>, int, ByValue>;
  Heap heap(options("verify=stress,stacks=precise"));
  Mutator m(heap);
  const Local<Words> words(m, m.make<Words>());
  for (const char* word : {"to", "be", "or", "not", "to", "be"})
    ++Words::emplace(m, words, word).value;
  Words::put(m, words, words->begin()->key()->view().substr(1), 7);
  std::string text;
  for (const auto& entry : *words)
    text.append(entry.key()->view()).append(std::to_string(entry.value));
  EXPECT_EQ(text, "to2or1o7not1be2");

  const Local<Ranks> ranks(m, m.make<Ranks>());
  for (const std::size_t length : {3, 1, 2, 1})
    ++Ranks::emplace(m, ranks, make_list(m, length)).value;
  EXPECT_EQ(ranks->size(), 3U);
  EXPECT_TRUE(is_list(ranks->begin()->key(), 1));
  EXPECT_EQ(ranks->begin()->value, 2);
}

TEST_P(OrderedMaps, AreUnchangedWhenMemoryRunsOut) {
  using Map = OrderedMap<int, std::array<char, 20'000>>;
  Heap heap(options("heap=8M"));
  Mutator m(heap);
  const Local<Map> map(m, m.make<Map>());
  int added = 0;
  EXPECT_THROW(for (;; ++added) Map::emplace(m, map, added), OutOfMemory);
  EXPECT_EQ(std::ranges::distance(*map), added);
  EXPECT_EQ(std::distance(map->begin(), map->end()), added);
  EXPECT_EQ(map->find(added), nullptr);
}

}  // namespace
}  // namespace tessera::test
