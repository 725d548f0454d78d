// Roots that are copied, Fields that are sorted, and virtual destructors.
#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <tessera/cleanup.hpp>
#include <tessera/identity.hpp>
#include <tessera/vector.hpp>
#include <unordered_set>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(ValueSemantics);

TEST_P(ValueSemantics, ACopyOfARootIsARootOfItsOwn) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  Root original(make_list(m, 5));
  const std::function<bool()> check = [original] { return is_list(original, 5); };
  Root<Node> assigned(m, make_list(m, 1));
  const Handle<Node> borrowed = assigned;
  assigned = original;
  const std::unordered_set<Root<Node>> set{original, assigned};
  original = nullptr;
  shake(m);
  EXPECT_TRUE(check());
  EXPECT_TRUE(is_list(borrowed, 5));
  EXPECT_EQ(set.size(), 1U);
  EXPECT_TRUE(set.contains(assigned));

  const Root<Node> empty;
  assigned = empty;
  EXPECT_FALSE(borrowed);
}

TEST_P(ValueSemantics, AnyThreadMayCopyARoot) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Root<Node> original(m, make_list(m, 5));
  std::vector<Root<Node>> copies;
  std::thread stranger([&] { copies.resize(200, original); });
  shake(m);
  m.blocking([&] {
    stranger.join();
    copies.push_back(original);
  });
  {
    Heap other(options());
    Mutator in_other(other);
    Root<Node> foreign(in_other, make_list(in_other, 1));
    foreign = original;
    copies.push_back(foreign);
  }
  shake(m);
  EXPECT_EQ(std::ranges::count(copies, original), 202);
}

struct Message {
  virtual ~Message() = default;
  [[nodiscard]] virtual int kind() const { return 1; }
  static constexpr auto fields = tessera::fields<Message>();
};

struct Receipt : Message {
  explicit Receipt(int* counter) : destroyed(counter) {}
  ~Receipt() override { ++*destroyed; }
  [[nodiscard]] int kind() const override { return 2; }

  int* destroyed;
  static constexpr auto fields = tessera::extends<Receipt, Message>();
};

TEST_P(ValueSemantics, ARootConvertsToABaseWhoseDestructorIsVirtual) {
  int destroyed = 0;
  Heap heap(options("verify=on,finalizers=manual,stacks=precise"));
  Mutator m(heap);
  {
    Root receipt(m, m.make<Receipt>(&destroyed));
    const Root<Message> copied = receipt;
    const Root<Any> moved = std::move(receipt);
    shake(m);
    run_cleanups(m);
    EXPECT_EQ(copied->kind(), 2);
    EXPECT_TRUE(moved == copied);
    EXPECT_EQ(destroyed, 0);
  }
  m.collect();
  run_cleanups(m);
  EXPECT_EQ(destroyed, 1);
}

#if defined(__OPTIMIZE__) && defined(NDEBUG)
TEST_P(ValueSemantics, AnEmptyVirtualDestructorIsNotQueued) {
  Heap heap(options("finalizers=manual,stacks=precise"));
  Mutator m(heap);
  EXPECT_EQ(m.make<Message>()->kind(), 1);
  m.collect();
  EXPECT_EQ(run_cleanups(m), 0U);
}
#endif

using Nodes = Vector<Field<Node>>;

template <class Range>
bool counts_up(const Range& nodes) {
  std::size_t next = 0;
  return std::ranges::all_of(nodes, [&](Ref<Node> node) { return node->value == next++; });
}

// The vector is old and its nodes are young, so every store needs its barrier.
TEST_P(ValueSemantics, AlgorithmsRearrangeFields) {
  using Sort = void(Nodes&);
  static constexpr auto less = [](const auto& a, const auto& b) { return a->value < b->value; };
  const std::array<Sort*, 4> sorts{
      [](Nodes& nodes) { std::sort(nodes.begin(), nodes.end(), less); },
      [](Nodes& nodes) { std::ranges::sort(nodes, {}, &Node::value); },
      [](Nodes& nodes) { std::ranges::stable_sort(nodes, less); },
      [](Nodes& nodes) {
        std::ranges::sort_heap(nodes.begin(), std::ranges::make_heap(nodes, less), less);
      }};
  for (const char* stacks : {"verify=on,stacks=scanned", "verify=on,stacks=precise"}) {
    Heap heap(options(stacks));
    Mutator m(heap);
    const Local<Nodes> nodes(m, m.make<Nodes>());
    Nodes::resize(m, nodes, 500);
    m.collect();
    std::mt19937 random(1);
    for (Sort* sort : sorts) {
      for (std::size_t i = 0; i < nodes->size(); ++i) nodes[i] = m.make<Node>(nullptr, i);
      std::ranges::shuffle(*nodes, random);
      sort(*nodes);
      shake(m);
      EXPECT_TRUE(counts_up(*nodes));
    }
    EXPECT_EQ(std::ranges::find(*nodes, nodes[7].get()), &nodes[7]);
    const auto is_high = [](Ref<Node> node) { return node->value > 9; };
    nodes->erase(std::remove_if(nodes->begin(), nodes->end(), is_high), nodes->end());
    EXPECT_EQ(nodes->size(), 10U);
    EXPECT_TRUE(counts_up(*nodes));
  }
}

TEST_P(ValueSemantics, AlgorithmsRearrangeStructsOfFields) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Array<Node>> heads(m, m.make_array<Node>(40));
  m.collect();
  for (std::size_t i = 0; i < heads->size(); ++i) {
    heads[i].value = i * 7 % 40;
    heads[i].next = make_list(m, i * 7 % 40);
  }
  EXPECT_TRUE(is_list(std::ranges::max(*heads, {}, &Node::value).next, 39));
  std::ranges::sort(*heads, {}, &Node::value);
  shake(m);
  for (std::size_t i = 0; i < heads->size(); ++i) EXPECT_TRUE(is_list(heads[i].next, i));
}

}  // namespace
}  // namespace tessera::test
