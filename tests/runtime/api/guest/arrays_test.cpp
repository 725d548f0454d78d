#include <algorithm>
#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(ArrayCopy);

struct Entry {
  std::uint64_t key;
  Field<Node> node;
  std::uint64_t check;
  static constexpr auto fields = tessera::fields<Entry>(&Entry::node);
};

/// Makes random copies within and between two arrays, and the same in a model. `set` gives an
/// element a number, and `get` reads it.
template <class E, class Set, class Get>
void compare_copies(Mutator& m, std::size_t length, Set set, Get get) {
  const std::array arrays{Root<Array<E>>(m, m.make_array<E>(length)),
                          Root<Array<E>>(m, m.make_array<E>(length))};
  std::vector model(2, std::vector<std::size_t>(length));
  for (std::size_t which = 0; which < 2; ++which) {
    m.collect();  // So that the second array's young references are copied into a clean old one.
    for (std::size_t i = 0; i < length; ++i)
      set(arrays[which], i, model[which][i] = (i + which) % 251);
  }
  std::mt19937_64 random(length);
  for (std::size_t round = 0; round < 8; ++round) {
    const std::size_t from = 1 - round / 2 % 2;
    const std::size_t to = round % 2;
    const std::size_t count = length / 2 + random() % (length / 2);
    const std::size_t from_index = random() % (length - count + 1);
    const std::size_t to_index = random() % (length - count + 1);
    m.copy(arrays[from], from_index, arrays[to], to_index, count);
    std::memmove(&model[to][to_index], &model[from][from_index], count * sizeof(std::size_t));
    m.collect(Collection::young);
    for (std::size_t i = 0; i < length; ++i) ASSERT_EQ(get(arrays[to][i]), model[to][i]) << i;
  }
}

void compare_copies_of_each_kind(Mutator& m) {
  compare_copies<std::uint8_t>(
      m, 200'001,
      [](auto& array, std::size_t i, std::size_t value) {
        array[i] = static_cast<std::uint8_t>(value);
      },
      [](std::uint8_t element) { return element; });
  compare_copies<Field<Node>>(
      m, 3000,
      [&](auto& array, std::size_t i, std::size_t value) {
        array[i] = m.make<Node>(nullptr, value);
      },
      [](const Field<Node>& element) { return element->value; });
  compare_copies<Entry>(
      m, 1000,
      [&](auto& array, std::size_t i, std::size_t value) {
        array[i].node = m.make<Node>(nullptr, value);
        array[i].key = value * 8;
        array[i].check = ~value;
      },
      [](const Entry& entry) {
        const std::size_t value = entry.node->value;
        return entry.key == value * 8 && entry.check == ~value ? value : SIZE_MAX;
      });
}

TEST_P(ArrayCopy, ActsAsMemmoveAndKeepsReferencesAlive) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  compare_copies_of_each_kind(m);
}

TEST_P(ArrayCopy, FollowsArraysThatMoveMeanwhile) {
  Heap heap(precise("verify=stress"));
  Mutator m(heap);
  constexpr std::size_t length = 2000;
  const Local<Array<Field<Node>>> array(m, m.make_array<Field<Node>>(length));
  array[0] = m.make<Node>(nullptr, 1);
  array[length - 2] = m.make<Node>(nullptr, 2);
  const std::uint64_t before = heap.statistics().full_collections;
  m.copy(array, 0, array, 1, length - 1);
  EXPECT_GT(heap.statistics().full_collections, before + 2);
  EXPECT_EQ(array[1]->value, 1U);
  EXPECT_EQ(array[length - 1]->value, 2U);
  EXPECT_FALSE(array[length - 2]);
}

TEST_P(ArrayCopy, RefusesABadRangeAndCopiesNothing) {
  Heap heap(options());
  Mutator m(heap);
  const Local<Array<int>> ones(m, m.make_array<int>(10, 1));
  const Local<Array<int>> zeros(m, m.make_array<int>(5));
  const Local<Array<int>> null(m);
  using Error = std::out_of_range;
  EXPECT_TRUE(throws_naming<Error>("an array of 5", [&] { m.copy(ones, 0, zeros, 0, 6); }));
  EXPECT_TRUE(throws_naming<Error>("index 11", [&] { m.copy(ones, 11, zeros, 0, 0); }));
  EXPECT_TRUE(throws_naming<Error>("index 2", [&] { m.copy(ones, 2, zeros, 2, SIZE_MAX); }));
  EXPECT_TRUE(throws_naming<Error>("an array of 0", [&] { m.copy(null, 0, zeros, 0, 1); }));
  m.copy(null, 0, zeros, 5, 0);
  EXPECT_EQ(std::ranges::count(*zeros, 0), 5);
}

TEST_P(ArrayCopy, PausesGoAheadWhileALongArrayIsMadeFilledOrCopied) {
  constexpr std::size_t length = 4 * mib;
  Heap heap(options("heap=256M"));
  Mutator m(heap);
  std::jthread asker([&](const std::stop_token& stop) {
    for (Mutator own(heap); !stop.stop_requested();) own.collect(Collection::young);
  });
  // More than its first and last polls, and the collections that it may need, could account for.
  const auto lets_pauses_in = [&](auto work) {
    return eventually([&] {
      const std::uint64_t before = heap.statistics().pauses;
      work();
      return heap.statistics().pauses > before + 15;
    });
  };
  Local<Array<std::uint64_t>> array(m);
  EXPECT_TRUE(lets_pauses_in([&] { array = m.make_array<std::uint64_t>(length); }));
  EXPECT_TRUE(lets_pauses_in([&] { array = m.make_array<std::uint64_t>(length, 1); }));
  EXPECT_TRUE(lets_pauses_in([&] { m.copy(array, 0, array, 1, length - 1); }));
  m.blocking([&] { asker = {}; });
}

}  // namespace
}  // namespace tessera::test
