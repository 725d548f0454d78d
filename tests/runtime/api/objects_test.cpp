// Fields, arrays and large objects.
#include <algorithm>
#include <array>
#include <stdexcept>

#include <tessera/weak.hpp>
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Objects);

struct Entry {
  std::uint8_t tag = 7;
  Field<Node> node;
  static constexpr auto fields = tessera::fields<Entry>(&Entry::node);
};

struct Mixed {
  Field<Any> any;
  Field<Tagged<Node>> tagged;
  AtomicField<Node> atomic;
  std::array<Entry, 3> entries;
  static constexpr auto fields =
      tessera::fields<Mixed>(&Mixed::any, &Mixed::tagged, &Mixed::atomic, &Mixed::entries);
};

/// Lengths of 8-byte elements: empty, small, medium, and over one and several 256K regions.
constexpr auto lengths = std::to_array<std::size_t>({0, 1, 100, 5'000, 20'000, 100'000});

TEST_P(Objects, MoveAndKeepTheirIdentityAndTheirCycles) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  make_garbage(m, kib);  // Or compaction could slide the objects back to where they began.
  const Local<Node> first(m, m.make<Node>(nullptr, 1));
  const Local<Node> second(m, m.make<Node>(first, 2));
  first->next = second;
  const Node* const before = &*first;
  shake(m);
  EXPECT_NE(&*first, before);
  EXPECT_TRUE(first->next == second && second->next == first && first != second);
  EXPECT_EQ(first->next->value, 2U);
}

TEST_P(Objects, EveryKindOfFieldInAnOldObjectKeepsAYoungOneAlive) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Mixed> old(m, m.make<Mixed>());
  m.collect();
  old->any = make_list(m, 1);
  old->tagged = make_list(m, 2);
  const Ref<Node> three = make_list(m, 3);
  old->atomic.store(three);
  old->entries[2].node = make_list(m, 4);
  shake(m);
  EXPECT_TRUE(is_list(old->any.as<Node>(), 1));
  EXPECT_FALSE(old->any.as<Mixed>());
  EXPECT_TRUE(is_list(old->tagged.as<Node>(), 2));
  EXPECT_TRUE(is_list(old->atomic.load(), 3));
  EXPECT_TRUE(is_list(old->entries[2].node, 4));
}

TEST_P(Objects, ATaggedIntegerIsNeverTakenForAReference) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Mixed> holder(m, m.make<Mixed>());
  const auto address = reinterpret_cast<std::int64_t>(&*holder) - 8;
  for (const std::int64_t value :
       {std::int64_t{0}, std::int64_t{-1}, Tagged<>::min, Tagged<>::max, address / 2}) {
    holder->tagged = Tagged<Node>::integer(value);
    const Local<Tagged<Node>> local(m, holder->tagged);
    shake(m);
    ASSERT_TRUE(holder->tagged && holder->tagged.is_integer());
    EXPECT_EQ(holder->tagged.integer(), value);
    EXPECT_EQ(local.integer(), value);
    EXPECT_FALSE(holder->tagged.as<Node>());
  }
}

TEST_P(Objects, CompareExchangeGoesByIdentityAcrossMoves) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Node> one(m, make_list(m, 1));
  const Local<Mixed> holder(m, m.make<Mixed>(nullptr, nullptr, one));
  m.collect();
  const Ref<Node> two = make_list(m, 2);
  Ref<Node> expected = two;
  EXPECT_FALSE(holder->atomic.compare_exchange(expected, nullptr));
  EXPECT_TRUE(expected == one);
  EXPECT_TRUE(holder->atomic.compare_exchange(expected, two));
  shake(m);
  EXPECT_TRUE(is_list(holder->atomic.exchange(one), 2));
  EXPECT_TRUE(holder->atomic == one);
}

TEST_P(Objects, ArraysStartCleanEvenInUsedMemory) {
  Heap heap(options("heap=8M,verify=on"));
  Mutator m(heap);
  for (const std::size_t length : lengths) {
    make_garbage(m, 8 * mib);
    EXPECT_EQ(std::ranges::count(*m.make_array<double>(length), 0.0), length);
    EXPECT_EQ(std::ranges::count(*m.make_array<std::uint16_t>(length + 1, 513), 513), length + 1);
    EXPECT_EQ(std::ranges::count_if(*m.make_array<Field<Node>>(length),
                                    [](const auto& field) { return !field; }),
              length);
    EXPECT_EQ(
        std::ranges::count_if(*m.make_array<Entry>(length),
                              [](const Entry& entry) { return entry.tag == 7 && !entry.node; }),
        length);
  }
}

TEST_P(Objects, ArraysOfEverySizeKeepTheirElements) {
  Heap heap(options("region=256K,verify=on"));
  Mutator m(heap);
  for (const std::size_t length : lengths) {
    const Local<Array<std::size_t>> values(m, m.make_array<std::size_t>(length));
    const Local<Array<Field<Node>>> references(m, m.make_array<Field<Node>>(length));
    const Local<Array<Entry>> entries(m, m.make_array<Entry>(length));
    for (std::size_t i = 0; i < length; ++i) {
      values[i] = i;
      references[i] = m.make<Node>(nullptr, i);
      entries[i].node = m.make<Node>(references[i], ~i);
    }
    shake(m);
    ASSERT_EQ(references->size(), length);
    for (std::size_t i = 0; i < length; ++i) {
      ASSERT_TRUE(values[i] == i && references[i]->value == i && entries[i].node->value == ~i &&
                  entries[i].node->next == references[i])
          << i << " of " << length;
    }
  }
}

struct Huge {
  std::array<char, 300'000> bytes{};
  Field<Node> node;
  explicit Huge(Ref<Node> held) : node(held) {}
  static constexpr auto fields = tessera::fields<Huge>(&Huge::node);
};

TEST_P(Objects, TheConstructorOfALargeObjectMayStoreAYoungOne) {
  Heap heap(options("region=256K,verify=on"));
  Mutator m(heap);
  const Local<Huge> huge(m, m.make<Huge>(make_list(m, 5)));
  shake(m);
  EXPECT_TRUE(is_list(huge->node, 5));
}

TEST_P(Objects, DeadLargeObjectsAreReclaimed) {
  Heap heap(options());
  Mutator m(heap);
  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(m.try_make_array<char>(3 * mib));
    ASSERT_TRUE(m.try_make_array<Field<Node>>(3 * mib / 8));
  }
}

TEST_P(Objects, ALargeObjectFitsInScatteredFreeRegions) {
  Heap heap(precise("region=256K"));
  Mutator m(heap);
  const Local<Array<Field<Array<char>>>> kept(m, m.make_array<Field<Array<char>>>(56));
  for (std::size_t i = 0; i < 56; ++i) kept[i] = m.make_array<char>(200 * kib, 'k');
  for (std::size_t i = 0; i < 56; i += 2) kept[i] = nullptr;
  EXPECT_EQ(std::ranges::count(*m.make_array<char>(7 * mib, 'x'), 'x'), 7 * mib);
  for (std::size_t i = 1; i < 56; i += 2) EXPECT_EQ(std::ranges::count(*kept[i], 'k'), 200 * kib);
}

TEST(ParallelEden, DoublesWhileAllSurvivesAndThenTakesTheRoomThatThereIs) {
  Heap heap(Options::parse("collector=parallel,heap=160M,pretouch=on"));
  Mutator m(heap);
  const Local<Array<Field<Array<char>>>> kept(m, m.make_array<Field<Array<char>>>(20 * kib));
  for (std::size_t i = 0; i < kept->size(); ++i) kept[i] = m.make_array<char>(kib);
  EXPECT_EQ(heap.statistics().pauses, 1U);
  make_garbage(m, 32 * mib);
  EXPECT_EQ(heap.statistics().pauses, 2U);
  EXPECT_GE(heap.statistics().promoted_bytes, 16 * mib);
  make_garbage(m, 72 * mib);
  EXPECT_EQ(heap.statistics().pauses, 2U);
}

TEST(ScanFlipping, EveryCollectionMakesTheFieldsStaleAndKeepsIdentity) {
  const std::string flipping = "collector=parallel,heap=16M,barrier=scan-flipping";
  EXPECT_TRUE(
      throws_naming<OptionError>("verify", [&] { Heap(Options::parse(flipping + ",verify=on")); }));
  Heap heap(Options::parse(flipping));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  const Root<Node> second(m, list->next);
  const Local<Weak<Node>> weak(m, Weak<Node>::make(m, second));
  for (int round = 0; round < 3; ++round) {
    shake(m);
    EXPECT_TRUE(list->next == second && weak->get() == second);
    EXPECT_TRUE(is_list(list, 1000));
  }
  EXPECT_EQ(heap.statistics().young_collections, 0U);
}

struct Refusing {
  Field<Node> first;
  Field<Node> second;
  static Ref<Node> refuse() { throw std::domain_error("refused"); }
  explicit Refusing(Ref<Node> node) : first(node), second(refuse()) {}
  static constexpr auto fields = tessera::fields<Refusing>(&Refusing::first, &Refusing::second);
};

TEST_P(Objects, AConstructorThatThrowsLeavesTheHeapWhole) {
  Heap heap(options("verify=on,tenuring=0"));
  Mutator m(heap);
  Local<Node> list(m);
  make_garbage(m, 20 * mib);
  for (std::size_t value = 1; value <= 1000; ++value) {
    list = m.make<Node>(list, value);
    EXPECT_THROW(m.make<Refusing>(list), std::domain_error);
  }
  shake(m);
  EXPECT_TRUE(is_list(list, 1000));
}

}  // namespace
}  // namespace tessera::test
