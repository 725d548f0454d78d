// Uses of the containers that could be quadratic. A search is as long as the run of taken positions
// that it lands in, and a walk shows those runs, so no test here needs a clock.
#include <tessera/tessera.h>
#include <tessera/cleanup.hpp>
#include <tessera/hash_map.hpp>
#include <tessera/vector.hpp>
#include <tessera/weak_map.hpp>

#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

using Numbered = HashMap<std::size_t, std::size_t>;
using WeakNumbered = WeakMap<Tagged<>, Tagged<>>;

/// Fills a table of 16,384 almost to its limit.
constexpr std::size_t many = 12'000;
/// Chance makes a run this long in fewer than one such table in 10^12.
constexpr std::size_t long_run = 1024;

Ref<Tagged<>> number(std::size_t value) { return Tagged<>::integer(static_cast<long>(value)); }

/// `next(position)` returns whether there was an entry.
std::size_t longest_run(const std::function<bool(std::size_t&)>& next) {
  std::size_t longest = 0;
  for (std::size_t at = 0, before = 0, run = 0; next(at); before = at) {
    run = at == before + 1 ? run + 1 : 1;
    longest = std::max(longest, run);
  }
  return longest;
}

template <class Map>
std::size_t longest_run(const Local<Map>& map) {
  return longest_run([&](std::size_t& at) { return map->next(at) != nullptr; });
}

class Scaling : public ::testing::Test {
 protected:
  Scaling() {
    for (std::size_t i = 0; i < many; ++i) Numbered::put(m, map, i, i);
  }
  void fill_weak() {
    for (std::size_t i = 0; i < many; ++i) WeakNumbered::put(m, weak, number(i), number(i));
  }
  void erase_first() {
    std::size_t at = 0;
    map->erase(*map->next(at));
  }
  void expect_whole() {
    std::size_t count = 0;
    for (std::size_t at = 0; const auto* entry = map->next(at); ++count) {
      ASSERT_EQ(map->find(entry->key()), entry);
      ASSERT_LE(at, map->positions());
    }
    EXPECT_EQ(count, map->size());
  }

  Heap heap{Options::parse("heap=16M,region=64K,finalizers=manual,stacks=precise")};
  Mutator m{heap};
  const Local<Numbered> map{m, m.make<Numbered>()};
  const Local<WeakNumbered> weak{m, m.make<WeakNumbered>()};
};

/// A walk over this many covers a table of 32,768. Its first `many` would cover one of 16,384 once
/// and a third of it again, if both tables had one order.
constexpr std::size_t more = 18'000;

TEST_F(Scaling, KeysInTheOrderOfAWalkSpreadOverAnotherMap) {
  for (std::size_t i = many; i < more; ++i) Numbered::put(m, map, i, i);
  const Local<Numbered> copy(m, m.make<Numbered>());
  for (std::size_t at = 0; copy->size() < many;) Numbered::put(m, copy, map->next(at)->key(), 0);
  EXPECT_LT(longest_run(copy), long_run);
}

TEST_F(Scaling, KeysInTheOrderOfAWalkSpreadOverAnotherWeakMap) {
  for (std::size_t i = 0; i < more; ++i) WeakNumbered::put(m, weak, number(i), nullptr);
  const Local<WeakNumbered> copy(m, m.make<WeakNumbered>());
  for (std::size_t at = 0, i = 0; i < many; ++i)
    WeakNumbered::put(m, copy, weak->next(at)->key(), nullptr);
  EXPECT_LT(longest_run(copy), long_run);
}

TEST_F(Scaling, EachMapOfTheCApiHasItsOwnOrder) {
  const auto order_of = [&](tessera_keys kind) {
    tessera_mutator* const c = tessera_current();
    const Local<Tagged<>> made(m, detail::Raw::ref<Tagged<>>(tessera_map_new(c, kind)));
    for (std::size_t i = 0; i < 100; ++i) {
      const Ref<Tagged<>> key =
          kind == TESSERA_BY_TEXT ? Ref<Tagged<>>(String::make(m, std::to_string(i))) : number(i);
      tessera_map_put(c, detail::Raw::word(made), detail::Raw::word(key),
                      detail::Raw::word(number(i)));
    }
    std::vector<tessera_ref> values;
    tessera_ref key = 0;
    tessera_ref value = 0;
    for (std::size_t at = 0; tessera_map_next(detail::Raw::word(made), &at, &key, &value);)
      values.push_back(value);
    return values;
  };
  for (const tessera_keys kind : {TESSERA_BY_IDENTITY, TESSERA_BY_TEXT, TESSERA_WEAKLY})
    EXPECT_NE(order_of(kind), order_of(kind));
}

TEST_F(Scaling, KeysThatWereKeptForTheirPlaceInAWalkSpreadWhenTheMapShrinks) {
  for (std::size_t i = many; i < more; ++i) Numbered::put(m, map, i, i);
  while (map->size() > 10'800) erase_first();
  Numbered::shrink_to_fit(m, map);
  EXPECT_EQ(map->positions(), 16'384U);
  EXPECT_LT(longest_run(map), long_run);
  expect_whole();
}

TEST_F(Scaling, EvictingInTheOrderOfAWalkCrowdsNoPartOfAMap) {
  for (std::size_t i = many, hand = 0; i < 2 * many; ++i) {
    auto* entry = map->next(hand);
    if (entry == nullptr) entry = map->next(hand = 0);
    map->erase(*entry);
    --hand;
    Numbered::put(m, map, i, i);
    // Two runs that are just short of being noticed can join.
    if (i % 2000 == 0) {
      ASSERT_LT(longest_run(map), 3 * long_run);
    }
  }
  EXPECT_EQ(map->positions(), 16'384U);
  expect_whole();
}

TEST_F(Scaling, AWalkThatErasesAndStepsBackMissesNothing) {
  for (std::size_t at = 0; auto* const entry = map->next(at);) {
    if (entry->key() % 8 == 0) continue;
    map->erase(*entry);
    --at;
  }
  EXPECT_EQ(map->size(), many / 8);
  expect_whole();
}

TEST(WalkOrder, TakingTheFirstEntryAgainAndAgainLooksAtEachPositionAFewTimes) {
  constexpr std::size_t length = 4096;
  for (const bool inserts : {false, true}) {
    std::vector<char> taken(length, 1);
    detail::WalkOrder order;
    std::size_t looks = 0;
    for (std::size_t i = 0; i < length; ++i) {
      std::size_t at = 0;
      *order.next(at, length, [&](std::size_t index) {
        ++looks;
        return taken[index] != 0 ? &taken[index] : nullptr;
      }) = 0;
      if (!inserts || i % 2 == 0) continue;
      static_cast<void>(order.turn(length));
      taken[i / 7] = 1;
    }
    EXPECT_LE(looks, 2 * length);
  }
}

TEST_F(Scaling, AWorklistThatWasOnceLongShrinksButKeepsWhatWasReserved) {
  Numbered::reserve(m, map, 700);
  while (map->size() > 2) erase_first();
  for (std::size_t i = many; i < many + 200; ++i) {
    erase_first();
    Numbered::put(m, map, i, i);
    expect_whole();
  }
  EXPECT_EQ(map->positions(), 1024U);
}

TEST_F(Scaling, AWeakWorklistThatWasOnceLongShrinks) {
  fill_weak();
  for (std::size_t i = 0; i < many + 200; ++i) {
    std::size_t at = 0;
    ASSERT_TRUE(weak->erase(weak->next(at)->key()));
    if (i >= many - 2) WeakNumbered::put(m, weak, number(many + i), nullptr);
  }
  std::size_t end = 0;
  while (weak->next(end)) {
  }
  EXPECT_LE(end, 16U);
}

TEST_F(Scaling, AKeyThatComesAndGoesKeepsOneBucketOfAWeakMap) {
  fill_weak();
  const auto position_of = [&](Ref<Tagged<>> key) {
    std::size_t at = 0;
    while (weak->next(at)->key() != key) {
    }
    return at;
  };
  const auto distance = [&] { return (position_of(number(0)) - position_of(number(1))) % 16'384; };
  const std::size_t before = distance();
  for (int i = 0; i < 200; ++i) {
    weak->erase(number(0));
    WeakNumbered::put(m, weak, number(0), nullptr);
  }
  EXPECT_EQ(distance(), before);
}

TEST_F(Scaling, AWalkMeetsAResurrectedKeyThatIsPutAgain) {
  Root<String> saved;
  {
    const Local<String> key(m, String::make(m, "key"));
    WeakNumbered::put(m, weak, key, number(1));
    add_finalizer(m, key, [&](Mutator&, Handle<String> dying) { saved = dying; });
  }
  m.collect();
  ASSERT_EQ(run_cleanups(m), 1U);
  std::size_t at = 0;
  EXPECT_FALSE(weak->next(at));
  WeakNumbered::put(m, weak, saved, number(2));
  EXPECT_TRUE(weak->next(at = 0));
}

TEST_F(Scaling, ShrinkingAfterEachErasureDoesNotUndoEachGrowth) {
  while (map->positions() == 16'384) Numbered::put(m, map, map->size(), 0);
  map->erase(std::size_t{0});
  Numbered::shrink_to_fit(m, map);
  EXPECT_EQ(map->positions(), 32'768U);
}

TEST_F(Scaling, ReservingOneMoreElementAtATimeRarelyMovesAVector) {
  using Bytes = Vector<char>;
  const Local<Bytes> bytes(m, m.make<Bytes>());
  std::size_t growths = 0;
  for (std::size_t size = 1; size < 2000; ++size) {
    const std::size_t before = bytes->capacity();
    Bytes::reserve(m, bytes, size);
    growths += bytes->capacity() != before ? 1U : 0U;
  }
  EXPECT_LT(growths, 20U);

  Bytes::reserve(m, bytes, 12 * mib);
  Bytes::reserve(m, bytes, 13 * mib);  // The heap has no room for half as much again.
  EXPECT_EQ(bytes->capacity(), 13 * mib);
}

}  // namespace
}  // namespace tessera::test
