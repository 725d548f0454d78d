// Programs with no Local or Handle, which rely on stacks and containers being scanned.
#include <coroutine>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tessera/hash_map.hpp>
#include <tessera/ordered_map.hpp>
#include <tessera/vector.hpp>
#include <tessera/weak_map.hpp>
#include <unordered_map>
#include <unordered_set>
#include <variant>

#include "os/scanned_memory.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(PlainRefs);

/// Fills a container with lists of lengths 1 to 100, and expects them all to outlast collections.
template <class Container, class Add, class Get>
void expect_kept(Mutator& m, Add add, Get get) {
  Container container;
  for (std::size_t length = 1; length <= 100; ++length) add(container, make_list(m, length));
  const Container copy = container;
  container = {};
  shake(m);
  std::size_t sum = 0;
  for (const auto& element : copy) {
    EXPECT_TRUE(os::ScannedMemory::contains(&element));
    const auto list = get(element);
    std::size_t length = list->value;
    sum += length;
    EXPECT_TRUE(is_list(list->next, length - 1));
  }
  EXPECT_EQ(sum, 5050U);
}

TEST_P(PlainRefs, StandardContainersKeepTheirObjects) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  using R = Ref<Node>;
  const auto append = [](auto& container, R list) { container.insert(container.end(), list); };
  const auto map = [](auto& container, R list) { container[list->value] = list; };
  const auto itself = [](R list) { return list; };
  const auto second = [](const auto& pair) -> R { return pair.second; };
  expect_kept<std::vector<R>>(m, append, itself);
  expect_kept<std::deque<R>>(m, append, itself);
  expect_kept<std::list<R>>(m, append, itself);
  expect_kept<std::set<R>>(m, append, itself);
  expect_kept<std::unordered_set<R>>(m, append, itself);
  expect_kept<std::map<std::size_t, R>>(m, map, second);
  expect_kept<std::unordered_map<std::size_t, Field<Node>>>(m, map, second);
  expect_kept<std::forward_list<std::variant<int, R>>>(
      m, [](auto& container, R list) { container.push_front(list); },
      [](const auto& either) { return std::get<R>(either); });
  expect_kept<std::vector<Node*, allocator<Node*>>>(
      m, [](auto& container, R list) { container.push_back(&*list); }, std::identity());
}

std::size_t scanned_copies_of(Ref<Node> node) {
  std::size_t count = 0;
  os::ScannedMemory::for_each_range([&](os::Range range) {
    const std::span words(static_cast<const barriers::Word*>(range.data()), range.bytes / 8);
    count += std::ranges::count(words, detail::Raw::word(node));
  });
  return count;
}

TEST_P(PlainRefs, WhatAContainerHasRemovedKeepsNothingAlive) {
  Heap heap(options());
  Mutator m(heap);
  const Ref<Node> node = m.make<Node>();
  std::vector<Ref<Node>> vector(100, node);
  std::deque<Ref<Node>> deque(100, node);
  EXPECT_EQ(scanned_copies_of(node), 200U);
  vector.push_back(node);
  vector.resize(10);
  deque.pop_front();
  EXPECT_EQ(scanned_copies_of(node), 109U);
  vector.clear();
  deque.clear();
  EXPECT_EQ(scanned_copies_of(node), 0U);
}

struct Pending : Scanned {
  Ref<Node> list;
};

struct ScannedTask {
  // NOLINTNEXTLINE(readability-identifier-naming): the language's name
  struct promise_type : Scanned {
    ScannedTask get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::abort(); }
  };
  std::coroutine_handle<> handle;
};

ScannedTask count_if_whole(Ref<Node> list, int& count) {
  co_await std::suspend_always();
  count += is_list(list, 5) ? 1 : 0;
}

TEST_P(PlainRefs, AScannedClassOrCoroutineKeepsItsObjects) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const auto pending = std::make_unique<Pending[]>(50);  // NOLINT(modernize-avoid-c-arrays)
  std::vector<ScannedTask> tasks;
  int whole = 0;
  for (std::size_t i = 0; i < 50; ++i) {
    pending[i].list = make_list(m, i);
    tasks.push_back(count_if_whole(make_list(m, 5), whole));
  }
  shake(m);
  for (std::size_t i = 0; i < 50; ++i) {
    EXPECT_TRUE(is_list(pending[i].list, i));
    tasks[i].handle.resume();
  }
  EXPECT_EQ(whole, 50);
}

TEST_P(PlainRefs, FieldsOnTheStackKeepTheirObjects) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  Node copy;
  copy = *make_list(m, 20);
  std::size_t length = 19;
  for (auto node = copy.next; node; node = node->next) {
    m.collect(Collection::young);
    EXPECT_TRUE(is_list(node, length--));
  }
  EXPECT_EQ(length, 0U);
}

struct Catalogue;

struct Title {
  Field<String> name;
  Field<Catalogue> owner;
  static constexpr auto fields = tessera::fields<Title>(&Title::name, &Title::owner);
};

struct Catalogue {
  Vector<Title> titles;
  HashMap<Field<String>, Field<Node>> lists;
  OrderedMap<std::size_t, Field<Weak<Node>>> by_length;
  WeakMap<Node, String> names;
  static constexpr auto fields = tessera::fields<Catalogue>(
      &Catalogue::titles, &Catalogue::lists, &Catalogue::by_length, &Catalogue::names);

  void add(Mutator& m, Ref<String> name, Ref<Node> list) {
    titles.push_back(m, {name, ref_to(this)});
    lists.put(m, name->view(), list);
    by_length.put(m, list->value, Weak<Node>::make(m, list));
    names.put(m, list, String::make(m, name->view(), "!"));
  }
};

TEST_P(PlainRefs, ManagedContainersAreMembersWithMemberFunctions) {
  Heap heap(options("verify=stress"));
  Mutator m(heap);
  const Ref<Catalogue> catalogue = m.make<Catalogue>();
  for (std::size_t length = 8; length != 0; --length)
    catalogue->add(m, String::make(m, std::to_string(length)), make_list(m, length));

  std::string text;
  for (const Title& title : catalogue->titles) {
    const std::string_view name = title.name->view();
    m.poll();
    EXPECT_TRUE(title.owner == catalogue);
    text += name;
  }
  for (const auto& entry : catalogue->by_length) {
    m.poll();
    text += catalogue->names.get(entry.value->get())->view();
  }
  EXPECT_EQ(text, "876543211!2!3!4!5!6!7!8!");
  std::size_t sum = 0;
  for (const auto& entry : catalogue->lists) {
    m.poll();
    sum += entry.value->value;
  }
  EXPECT_EQ(sum, 36U);
}

TEST_P(PlainRefs, MakeAndGrowArrayTakeThem) {
  Heap heap(options("verify=stress"));
  Mutator m(heap);
  const Ref<Title> title = m.make<Title>(String::make(m, "first"), m.make<Catalogue>());
  const Ref<Title> copy = m.make<Title>(*title);
  const Ref<Array<int>> three = m.make_array<int>(3, 7);
  const Ref<Array<int>> five = grow_array<int>(m, three, 5);
  EXPECT_EQ(copy->name->view(), "first");
  EXPECT_TRUE(copy->owner == title->owner && copy->owner->titles.empty());
  EXPECT_TRUE(std::ranges::equal(*five, std::array{7, 7, 7, 0, 0}));
  EXPECT_EQ(three->size(), 3U);
}

}  // namespace
}  // namespace tessera::test
