// Inheritance, types described at run time, values, and root callbacks.
#include <cmath>
#include <tessera/dynamic.hpp>
#include <tessera/identity.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Runtimes);

struct Shape {
  Field<Node> outline;
  static constexpr auto fields = tessera::fields<Shape>(&Shape::outline);
};
struct Box : Shape {
  Field<Shape> contents;
  static constexpr auto fields = extends<Box, Shape>(&Box::contents);
};
struct Cube : Box {
  static constexpr auto fields = extends<Cube, Box>();
};

static_assert(std::is_convertible_v<Ref<Cube>, Ref<Shape>> &&
              std::is_convertible_v<Ref<Cube>, Ref<Tagged<Box>>>);
static_assert(!std::is_convertible_v<Ref<Shape>, Ref<Box>> &&
              !std::is_convertible_v<Ref<Node>, Ref<Shape>>);

TEST_P(Runtimes, ASubclassIsTracedWholeAndDowncastsAreChecked) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Shape> cube(m, m.make<Cube>());
  cube->outline = make_list(m, 4);
  cube.as<Box>()->contents = m.make<Box>();
  shake(m);
  EXPECT_TRUE(is_list(cube->outline, 4));
  const Ref<Shape> inner = cube.as<Cube>()->contents;
  EXPECT_TRUE(inner.as<Box>() == inner);
  EXPECT_FALSE(inner.as<Cube>());
  EXPECT_TRUE(Ref<Any>(cube).as<Shape>());
  EXPECT_FALSE(Ref<Any>(cube).as<Node>());
}

TEST_P(Runtimes, ObjectsOfARunTimeTypeAreTracedByItsLayout) {
  static constexpr std::array<std::size_t, 1> at_8{8};
  static const DynamicType& base =
      DynamicType::define({.name = "base", .bytes = 16, .slots = at_8});
  static const DynamicType& record =
      DynamicType::define({.name = "record", .bytes = 24, .slots = at_8, .base = &base});
  static const DynamicType& table = DynamicType::define(
      {.name = "table", .bytes = 16, .slots = at_8, .element_bytes = 16, .element_slots = at_8});
  Heap heap(options("verify=on"));
  Mutator m(heap);
  for (const std::size_t length : {std::size_t{3}, std::size_t{100'000}}) {
    const Local<DynamicObject> rows(m, DynamicObject::make(m, table, length));
    const std::size_t last = 16 * length;
    rows->at(8) = DynamicObject::make(m, record);
    rows->at(last + 8) = make_list(m, 3);
    const auto looks_like_a_reference = rows->at<std::uint64_t>(last) = rows->at(8).bits();
    shake(m);
    EXPECT_EQ(rows->at<std::size_t>(0), length);
    EXPECT_EQ(rows->at<std::uint64_t>(last), looks_like_a_reference);
    EXPECT_TRUE(is_list(rows->at(last + 8).as<Node>(), 3));
    EXPECT_EQ(DynamicObject::type_of(rows->at(8)), &record);
    EXPECT_TRUE(DynamicObject::cast(rows->at(8), base));
    EXPECT_FALSE(DynamicObject::cast(rows, base) || DynamicObject::type_of(rows->at(last + 8)));
  }
  EXPECT_TRUE(
      throws_naming<std::invalid_argument>("no tail", [&] { DynamicObject::make(m, base, 1); }));
  EXPECT_THROW(DynamicObject::make(m, table, SIZE_MAX), OutOfMemory);
}

TEST(Layouts, OneThatCouldNotBeTracedIsRefused) {
  static constexpr std::array<std::size_t, 3> offsets{0, 4, 8};
  const auto only = [](std::size_t index) { return std::span(offsets).subspan(index, 1); };
  const DynamicType& base = DynamicType::define({.name = "base", .bytes = 16, .slots = only(2)});
  const auto is_refused = [](std::string_view cause, const Layout& layout) {
    return throws_naming<std::invalid_argument>(cause, [&] { DynamicType::define(layout); });
  };
  EXPECT_TRUE(is_refused("aligned word", {.name = "a", .bytes = 16, .slots = only(1)}));
  EXPECT_TRUE(is_refused("aligned word", {.name = "a", .bytes = 12, .slots = only(2)}));
  EXPECT_TRUE(
      is_refused("is the length", {.name = "a", .bytes = 8, .slots = only(0), .element_bytes = 1}));
  EXPECT_TRUE(is_refused("begins with the length", {.name = "a", .element_bytes = 1}));
  EXPECT_TRUE(is_refused("each element",
                         {.name = "a", .bytes = 8, .element_bytes = 12, .element_slots = only(0)}));
  EXPECT_TRUE(is_refused("slots of its base", {.name = "a", .bytes = 16, .base = &base}));
  EXPECT_TRUE(is_refused("size is zero", {.name = "a"}));
  EXPECT_TRUE(is_refused("larger", {.name = "a", .bytes = 8, .base = &base}));
}

TEST_P(Runtimes, WordsThatAreNotObjectsAreLeftAloneWhateverTheirBits) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 3));
  const std::uint64_t address = Ref<Value>(list).bits();
  static const std::uint64_t constant = 42;
  std::vector<Ref<Value>> words{Value::pointer(&constant), Value::immediate(address | 2),
                                NanBox::box(-0.0), NanBox::box(std::bit_cast<double>(address)),
                                NanBox::box(-HUGE_VAL)};
  // Addresses outside the heap with every pattern of colour bits.
  for (std::uint64_t bit = 1 << 20; bit < std::uint64_t{1} << 44; bit <<= 1) {
    const auto* const outside = reinterpret_cast<void*>(bit | bit << 1);
    if (!abi::is_in_heap(outside)) words.push_back(Value::pointer(outside));
  }
  const Local<Array<Field<Value>>> slots(m, m.make_array<Field<Value>>(words.size()));
  const Local<Value> local(m, words[0]);
  const std::uint32_t hash = identity_hash(local);
  for (int round = 0; round < 2; ++round) {
    std::ranges::copy(words, slots->begin());
    shake(m);
    for (std::size_t i = 0; i < words.size(); ++i) ASSERT_EQ(slots[i].bits(), words[i].bits());
  }
  EXPECT_EQ(local.pointer(), &constant);
  EXPECT_EQ(identity_hash(local), hash);
  EXPECT_FALSE(local.as<Node>() || Ref<Value>(list).pointer() || slots[1].pointer());
  EXPECT_EQ(NanBox::number(slots[4]), -HUGE_VAL);
  EXPECT_TRUE(NanBox::is_number(NanBox::box(std::bit_cast<double>(~std::uint64_t{0}))));
  EXPECT_FALSE(NanBox::is_number(list) || NanBox::is_number(nullptr) ||
               NanBox::is_number(Value::immediate(0xFFF2ULL << 48)));
}

TEST_P(Runtimes, AVariantsPayloadIsAReferenceOnlyIfItWasSetAsOne) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Array<Variant>> pair(m, m.make_array<Variant>(2));
  const Ref<Node> list = make_list(m, 3);
  const std::uint64_t address = Ref<Value>(list).bits();
  pair[0].set_object(UINT32_MAX, list);
  pair[1].set_plain(6, address);
  shake(m);
  EXPECT_TRUE(pair[0].tag() == UINT32_MAX && is_list(pair[0].object().as<Node>(), 3));
  EXPECT_TRUE(pair[1].tag() == 6 && pair[1].plain() == address && !pair[1].object());
}

TEST_P(Runtimes, ACallbackListsAStackOnlyWhileItsThreadIsStopped) {
  Heap heap(precise("verify=on,young=256K"));
  std::jthread collector([&](const std::stop_token& stop) {
    for (Mutator other(heap); !stop.stop_requested();) shake(other);
  });
  Mutator m(heap);
  std::vector<StackSlot> stack;
  bool is_interpreting = false;
  const RootCallback callback(m, [&](const RootCallback::Visitor& visit) {
    EXPECT_FALSE(is_interpreting);
    visit(stack);
  });
  for (std::size_t step = 0; heap.statistics().full_collections < 10; ++step) {
    const Ref<Node> list = make_list(m, step % 100 + 1);
    is_interpreting = true;
    if (step % 100 == 0) stack.clear();
    stack.emplace_back(list);
    for (std::size_t i = 0; i < stack.size(); ++i) ASSERT_TRUE(is_list(stack[i].as<Node>(), i + 1));
    is_interpreting = false;
    if (step % 7 == 0) m.blocking(std::this_thread::yield);
  }
}

}  // namespace
}  // namespace tessera::test
