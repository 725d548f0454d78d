// Ordinary C++, with no Local or Handle: what a stack points at stays alive and in place.
#include <algorithm>
#include <latch>
#include <numeric>
#include <tessera/string.hpp>
#include <tessera/vector.hpp>
#include <tessera/weak.hpp>
#include <vector>

#include "tests/runtime/api/scanning/fixture.hpp"

namespace tessera::test {
namespace {

TESSERA_VERIFIED_SUITE(OrdinaryCode);

struct Journal {
  Field<Node> entries;
  std::size_t count = 0;
  static constexpr auto fields = tessera::fields<Journal>(&Journal::entries);

  [[gnu::noinline]] void record(Mutator& m) {
    entries = m.make<Node>(entries, count + 1);
    m.make_array<char>(40);
    ++count;
  }
};

TEST_P(OrdinaryCode, AMemberFunctionMayAllocate) {
  Heap heap(options());
  Mutator m(heap);
  Root<Journal> journal;
  for (std::size_t i = 0; goes_on(heap, i); ++i) {
    journal = m.make<Journal>();
    journal->record(m);
    journal->record(m);
    ASSERT_TRUE(journal->count == 2 && is_list(journal->entries, 2)) << i;
  }
}

struct Shape {
  std::size_t drawn = 0;
  virtual void draw(Mutator& m) = 0;
  static constexpr auto fields = tessera::fields<Shape>();
};

struct Circle : Shape {
  Field<Array<char>> pixels;
  void draw(Mutator& m) override {
    pixels = m.make_array<char>(150, 'o');
    ++drawn;
  }
  static constexpr auto fields = tessera::extends<Circle, Shape>(&Circle::pixels);
};

TEST_P(OrdinaryCode, AVirtualFunctionMayAllocate) {
  Heap heap(options());
  Mutator m(heap);
  Root<Shape> shape;
  for (std::size_t i = 0; goes_on(heap, i); ++i) {
    shape = m.make<Circle>();
    shape->draw(m);
    ASSERT_TRUE(shape->drawn == 1 && shape.as<Circle>()->pixels[149] == 'o') << i;
  }
}

struct Pair {
  Field<Node> first;
  Field<Array<std::size_t>> second;
  static constexpr auto fields = tessera::fields<Pair>(&Pair::first, &Pair::second);
};

TEST_P(OrdinaryCode, SeveralArgumentsOfOneCallMayAllocate) {
  Heap heap(options());
  Mutator m(heap);
  for (std::size_t i = 0; goes_on(heap, i); ++i) {
    const Ref<Pair> pair = m.make<Pair>(m.make<Node>(nullptr, i), m.make_array<std::size_t>(9, ~i));
    m.make<Node>();
    ASSERT_TRUE(pair->first->value == i && pair->second[8] == ~i) << i;
  }
}

TEST_P(OrdinaryCode, AViewKeepsItsString) {
  Heap heap(options());
  Mutator m(heap);
  const std::string_view word =
      only([&] { return String::make(m, "a view of the middle")->view().substr(2, 4); });
  churn(m);
  churn(m);
  EXPECT_EQ(word, "view");
}

TEST_P(OrdinaryCode, TheBodyOfARangeForMayAllocate) {
  constexpr std::size_t length = 4;
  using Lists = Vector<Field<Node>>;
  Heap heap(options());
  Mutator m(heap);
  const Root<Lists> lists(m, m.make<Lists>());
  Lists::resize(m, lists, length);
  std::size_t made = 0;
  for (Field<Node>& list : *lists) {
    churn(m);
    list = make_list(m, ++made);
  }
  churn(m);
  ASSERT_EQ(made, length);
  for (std::size_t i = 0; i < length; ++i) EXPECT_TRUE(is_list(lists[i], i + 1));
}

TEST_P(OrdinaryCode, APointerIntoTheMiddleOfAnArrayKeepsAllOfIt) {
  Heap heap(options("stress-interval=2"));
  Mutator m(heap);
  for (const std::size_t half : {2U, 3'000U, 100'000U}) {
    Field<Node>* const middle = only([&] {
      const auto array = m.make_array<Field<Node>>(2 * half);
      array[0] = make_list(m, 2);
      return &array[half];
    });
    churn(m);
    middle[half - 1] = make_list(m, 3);
    churn(m);
    m.make_array<Field<Node>>(2 * half);  // Would take its place.
    EXPECT_TRUE(is_list(*(middle - half), 2) && is_list(middle[half - 1], 3)) << half;
  }
}

TEST_P(OrdinaryCode, APointerToTheEndOfAnArrayKeepsIt) {
  Heap heap(options());
  Mutator m(heap);
  const std::size_t region = heap.options().region;
  // The longer ones end where a region does.
  for (const std::size_t length :
       {std::size_t{0}, std::size_t{5}, std::size_t{64}, region - 16, 2 * region - 16}) {
    Root<Weak<Array<char>>> weak;
    char* volatile const end = only([&] {
      const auto array = m.make_array<char>(length, 'e');
      weak = Weak<Array<char>>::make(m, array);
      return array->end();
    });
    churn(m);
    churn(m);
    ASSERT_TRUE(weak->get()) << length;
    EXPECT_TRUE(weak->get()->end() == end) << length;
    EXPECT_EQ(std::count(end - length, end, 'e'), length);
  }
}

TEST_P(OrdinaryCode, AnObjectHasOneAddress) {
  Heap heap(options());
  Mutator m(heap);
  const Root<Node> old(m, m.make<Node>());
  m.collect();
  for (const bool is_old : {false, true}) {
    const Root<Node> root(m, only([&] { return m.make<Node>(); }));
    if (is_old) churn(m);
    const Ref<Node> held = root;
    const Root<Node> young(m, m.make<Node>(held, 0U));
    const Root<Weak<Node>> weak(m, Weak<Node>::make(m, held));
    old->next = held->next = held;
    for (int round = 0; round < 3; ++round) {
      churn(m);
      EXPECT_TRUE(root == held && old->next == held && young->next == held && held->next == held &&
                  weak->get() == held);
      EXPECT_EQ(&old->next->value, &held->value);
    }
  }
}

TEST_P(OrdinaryCode, AThreadInsideBlockingKeepsWhatItPointsAt) {
  Heap heap(options());
  std::latch is_blocked(1);
  std::latch has_collected(1);
  const std::jthread holder([&] {
    Mutator m(heap);
    const Ref<Node> list = make_list(m, 5);
    char* const buffer = only([&] { return m.make_array<char>(100, 'a')->data(); });
    m.blocking([&] {
      is_blocked.count_down();
      has_collected.wait();
      buffer[1] = 'b';
    });
    churn(m);
    EXPECT_TRUE(is_list(list, 5));
    EXPECT_EQ(std::string_view(buffer, 3), "aba");
  });
  is_blocked.wait();
  Mutator m(heap);
  churn(m);
  has_collected.count_down();
}

TEST_P(OrdinaryCode, AnIntegerThatLooksLikeAPointerIsNeverRewritten) {
  Heap heap(options());
  Mutator m(heap);
  const Root<Node> list(m, make_list(m, 2));
  std::array<volatile std::uintptr_t, 64> integers{};
  std::vector<std::uintptr_t> expected(integers.size());
  std::iota(expected.begin(), expected.end(), reinterpret_cast<std::uintptr_t>(&*list) - 24);
  std::ranges::copy(expected, integers.begin());
  churn(m);
  EXPECT_TRUE(std::equal(expected.begin(), expected.end(), integers.begin()));
  EXPECT_TRUE(is_list(list, 2));
}

using Watches = std::vector<Root<Weak<Node>>>;

std::size_t count_alive(const Watches& watches) {
  return static_cast<std::size_t>(std::ranges::count_if(
      watches, [](const Root<Weak<Node>>& watch) { return static_cast<bool>(watch->get()); }));
}

/// Each frame holds one object, and the deepest collects.
[[gnu::noinline]] void hold_in_frames(Mutator& m, Watches& watches, std::size_t depth) {
  if (depth == 0) {
    m.collect();
    EXPECT_EQ(count_alive(watches), watches.size());
    return;
  }
  const Ref<Node> node = m.make<Node>(nullptr, depth);
  watches.emplace_back(m, Weak<Node>::make(m, node));
  hold_in_frames(m, watches, depth - 1);
  EXPECT_EQ(node->value, depth);
}

TEST_P(OrdinaryCode, ObjectsDieOnceTheirFramesAreGone) {
  constexpr std::size_t depth = 200;
  Heap heap(options("stress-interval=20"));
  Mutator m(heap);
  Watches watches;
  hold_in_frames(m, watches, depth);
  churn(m);
  m.collect();
  EXPECT_LE(count_alive(watches), 8U);  // A register may still hold one.
}

TEST_P(OrdinaryCode, AThreadThatHasLeftTheHeapKeepsNothing) {
  Heap heap(options());
  Watches watches;
  std::latch has_left(1);
  std::latch has_collected(1);
  const std::jthread pooled([&] {
    [[maybe_unused]] const Node* volatile left_behind = nullptr;
    {
      Heap::Enter m(heap);
      hold_in_frames(m, watches, 3);
      const Ref<Node> node = m.make<Node>();
      watches.emplace_back(m, Weak<Node>::make(m, node));
      left_behind = &*node;
    }
    has_left.count_down();
    has_collected.wait();
  });
  has_left.wait();
  Mutator m(heap);
  m.collect();
  EXPECT_EQ(count_alive(watches), 0U);
  has_collected.count_down();
}

}  // namespace
}  // namespace tessera::test
