#include <map>
#include <random>
#include <tessera/hash_map.hpp>
#include <tessera/mutex.hpp>
#include <tessera/vector.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Containers);

using Names = Vector<Field<String>>;
using Dictionary = HashMap<Field<String>, Field<String>>;

TEST_P(Containers, AStringCanBeMadeFromOneThatMovesMeanwhile) {
  Heap heap(options("region=64K,verify=stress"));
  Mutator m(heap);
  std::string expected("a\0b", 3);
  Local<String> text(m, String::make(m, expected));
  while (expected.size() < 200 * kib) {
    text = String::make(m, text->view().substr(1), text->view());
    expected.insert(0, expected.substr(1));
    ASSERT_EQ(text->view(), expected);
  }
  EXPECT_EQ(Pin(m, text).bytes().size(), expected.size());
  EXPECT_TRUE(Ref<Any>(text).as<String>());
  EXPECT_FALSE(Ref<Any>(text).as<Array<char>>());
  EXPECT_EQ(String::make(m, {})->size(), 0U);
}

TEST_P(Containers, ArgumentsSurviveACollectionAtEveryChance) {
  Heap heap(options("heap=4M,region=64K,verify=stress"));
  Mutator m(heap);
  const Local<Names> names(m, m.make<Names>());
  const Local<Dictionary> by_text(m, m.make<Dictionary>());
  using Places = HashMap<Field<Any>, std::size_t>;
  const Local<Places> by_identity(m, m.make<Places>());
  for (std::size_t i = 0; i < 14; ++i) {
    Names::push_back(m, names, String::make(m, std::to_string(i / 2)));
    EXPECT_EQ(Dictionary::put(m, by_text, names[i]->view(), names[i]), i % 2 == 0);
    EXPECT_TRUE(Places::put(m, by_identity, names[i], i));
  }
  for (std::size_t i = 0; i < 14; ++i) {
    EXPECT_TRUE(by_text->find(std::to_string(i / 2))->value == names[i | 1]);
    EXPECT_EQ(by_identity->find(names[i])->value, i);
  }
  EXPECT_EQ(by_identity->find(names), nullptr);
}

TEST_P(Containers, AVectorGrowsPastWhatCopyingAllows) {
  Heap heap(options("heap=2M,region=64K"));
  Mutator m(heap);
  using Counts = Vector<std::size_t>;
  const Local<Counts> counts(m, m.make<Counts>());
  constexpr std::size_t size = 1200 * kib / 8;
  for (std::size_t i = 0; i < size; ++i) Counts::push_back(m, counts, i);
  std::size_t next = 0;
  for (const std::size_t count : *counts) next += count == next ? 1 : 0;
  EXPECT_EQ(next, size);

  EXPECT_THROW(Counts::resize(m, counts, SIZE_MAX), OutOfMemory);
  Counts::resize(m, counts, size - 2);
  Counts::resize(m, counts, size);
  EXPECT_EQ(counts[size - 3], size - 3);
  EXPECT_EQ(counts->back(), 0U);
}

TEST_P(Containers, WhatIsRemovedIsFreed) {
  Heap heap(precise());
  Mutator m(heap);
  const Local<Names> names(m, m.make<Names>());
  const Local<Dictionary> map(m, m.make<Dictionary>());
  for (int i = 0; i < 100; ++i) {
    Names::push_back(m, names, String::make(m, std::to_string(i)));
    Dictionary::put(m, map, std::to_string(i), names->back());
  }
  for (; names->size() > 10; names->pop_back()) ASSERT_TRUE(map->erase(names->back()->view()));
  const auto census = m.census();
  const auto strings = std::ranges::find_if(
      census, [](const TypeCount& count) { return count.type.ends_with("::String"); });
  ASSERT_NE(strings, census.end());
  EXPECT_EQ(strings->objects, 20U);
}

TEST_P(Containers, AMapAgreesWithAModel) {
  Heap heap(options("heap=4M,region=64K,young=128K"));
  Mutator m(heap);
  using Integers = HashMap<int, int>;
  const Local<Dictionary> map(m, m.make<Dictionary>());
  const Local<Integers> integers(m, m.make<Integers>());
  std::map<std::string, std::string> model;
  std::minstd_rand random(1);
  for (int step = 0; step < 16'000; ++step) {
    const auto number = static_cast<int>(random() % (step < 2000 ? 6 : 2000));
    const std::string key = std::to_string(number);
    if (random() % 8 < (step < 10'000 ? 2U : 7U)) {
      ASSERT_EQ(integers->erase(number), model.contains(key));
      ASSERT_EQ(map->erase(key), model.erase(key) == 1);
    } else {
      const bool is_new = model.insert_or_assign(key, std::to_string(step)).second;
      ASSERT_EQ(Dictionary::put(m, map, key, String::make(m, model[key])), is_new);
      ASSERT_EQ(Integers::put(m, integers, number, step), is_new);
    }
  }
  const std::size_t positions = map->positions();
  Dictionary::shrink_to_fit(m, map);
  EXPECT_LT(map->positions(), positions);

  std::map<std::string, std::string> found;
  for (std::size_t at = 0; const auto* entry = map->next(at); m.poll()) {
    EXPECT_TRUE(found.emplace(entry->key()->view(), entry->value->view()).second);
  }
  EXPECT_EQ(found, model);
  for (const auto& [key, value] : model) {
    EXPECT_EQ(integers->find(std::stoi(key))->value, std::stoi(value));
  }
}

TEST_P(Containers, AMapThatRunsOutOfMemoryKeepsWhatItHad) {
  Heap heap(options("heap=1M,region=64K"));
  Mutator m(heap);
  const Local<Dictionary> map(m, m.make<Dictionary>());
  std::size_t size = 0;
  EXPECT_THROW(for (;; ++size) Dictionary::put(m, map, std::to_string(size), nullptr), OutOfMemory);
  EXPECT_THROW(Dictionary::reserve(m, map, SIZE_MAX), OutOfMemory);
  ASSERT_EQ(map->size(), size);
  for (std::size_t i = 0; i < size; ++i) ASSERT_NE(map->find(std::to_string(i)), nullptr);
}

TEST_P(Containers, CollectionsGoOnWhileThreadsWaitForALockOrACondition) {
  Heap heap(options("heap=4M,region=64K"));
  Mutator m(heap);
  const Root<Names> queue(m, m.make<Names>());
  Mutex mutex;
  ConditionVariable filled;
  constexpr int each = 100;
  int total = 0;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Mutator own(heap);
      for (int i = 0; i < each; ++i) {
        const Lock lock(own, mutex);
        filled.wait(own, mutex, [&] { return !queue->empty(); });
        total += std::stoi(std::string(queue->back()->view()));
        queue->pop_back();
      }
    });
  }
  for (int i = 1; i <= 3 * each; ++i) {
    const Lock lock(m, mutex);
    Names::push_back(m, queue, String::make(m, std::to_string(i)));
    filled.notify_one();
    if (i % 10 == 0) m.collect(Collection::young);
  }
  m.blocking([&] { threads.clear(); });
  EXPECT_EQ(total, 3 * each * (3 * each + 1) / 2);

  const Lock lock(m, mutex);
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  EXPECT_FALSE(filled.wait_until(m, mutex, soon, [&] { return !queue->empty(); }));
}

}  // namespace
}  // namespace tessera::test
