// Lines that look dangerous in a moving heap and are not, with a collection at every chance.

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(SafeLines);

/// Takes its arguments by reference, as a constructor well might.
struct Fill {
  Field<Node> rest;
  std::size_t price;
  Fill(const Ref<Node>& next, const std::size_t& value) : rest(next), price(value) {}
  static constexpr auto fields = tessera::fields<Fill>(&Fill::rest);
};

TEST_P(SafeLines, MakeTakesArgumentsThatLieInAnObjectThatMoves) {
  Heap heap(precise("verify=stress"));
  Mutator m(heap);
  const Local<Node> order(m, make_list(m, 5));
  const Node* const before = &*order;
  const Ref<Fill> fill = m.make<Fill>(order->next, order->value);
  EXPECT_NE(&*order, before);
  EXPECT_EQ(fill->price, 5U);
  EXPECT_TRUE(fill->rest == order->next);
}

TEST_P(SafeLines, MakeKeepsAliveAnArgumentThatNothingElseHolds) {
  Heap heap(precise("verify=stress"));
  Mutator m(heap);
  EXPECT_TRUE(is_list(m.make<Node>(m.make<Node>(m.make<Node>(nullptr, 1), 2), 3), 3));
}

TEST_P(SafeLines, MakeArrayTakesAValueThatLiesInAnObjectThatMoves) {
  Heap heap(precise("verify=stress"));
  Mutator m(heap);
  const Local<Node> order(m, make_list(m, 5));
  EXPECT_EQ(m.make_array<std::size_t>(20'000, order->value)[19'999], 5U);
}

void append(Mutator& m, Handle<Node> node) { node->next = m.make<Node>(nullptr, node->value - 1); }

TEST_P(SafeLines, AnAssignmentFindsItsFieldAfterItsValueIsMade) {
  Heap heap(precise("verify=stress"));
  Mutator m(heap);
  const Local<Node> list(m, m.make<Node>(nullptr, 2));
  append(m, list);
  m.poll();
  EXPECT_TRUE(is_list(list, 2));
}

}  // namespace
}  // namespace tessera::test
