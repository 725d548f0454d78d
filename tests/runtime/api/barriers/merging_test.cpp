// What the compiler may do with barriers between safepoints, and what it may not do across one.
#include <tessera/tessera.h>
#include <x86intrin.h>

#include <csignal>
#include <utility>

#include "runtime/threads/mutator/mutator_thread.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

using detail::Word;

struct InC {
  [[gnu::always_inline]] static Word load(Field<Node>& field) {
    return tessera_load(reinterpret_cast<tessera_slot*>(&field));
  }
  [[gnu::always_inline]] static void store(Field<Node>& field, Ref<Node> value) {
    tessera_store(reinterpret_cast<tessera_slot*>(&field), detail::Raw::word(value));
  }
};

struct InCpp {
  [[gnu::always_inline]] static Word load(Field<Node>& field) { return detail::Raw::word(field); }
  [[gnu::always_inline]] static void store(Field<Node>& field, Ref<Node> value) { field = value; }
};

template <class Language>
class Merging : public ::testing::Test {};

#ifdef TESSERA_CHECKED  // Each use of a Field then calls the library.
using Languages = ::testing::Types<InC>;
#else
using Languages = ::testing::Types<InC, InCpp>;
#endif
TYPED_TEST_SUITE(Merging, Languages, );

std::atomic<int> steps;

/// With the trap flag set, the processor raises SIGTRAP after every instruction.
[[gnu::noinline]] int instructions_of(Word (*code)(Field<Node>*), Field<Node>* fields) {
  constexpr std::uint64_t trap_flag = 0x100;
  const auto previous = std::signal(SIGTRAP, [](int /*signal*/) { ++steps; });
  asm volatile("" : "+r"(code));  // So that it is called, and just here.
  steps = 0;
  __writeeflags(__readeflags() | trap_flag);
  code(fields);
  __writeeflags(__readeflags() & ~trap_flag);
  std::signal(SIGTRAP, previous);
  return steps;
}

template <class Language, std::size_t stride, std::size_t... index>
Word sum_of(Field<Node>* fields) {
  return (... + Language::load(fields[index * stride]));
}

/// What four more loads add to four, when their slots are `stride` apart.
template <class Language, std::size_t stride>
int cost_of_four_loads(const char* options) {
  Heap heap(Options::parse(options, {.heap = 16 * mib}));
  Mutator m(heap);
  Field<Node>* const fields = m.make_array<Field<Node>>(8)->data();
  return instructions_of(sum_of<Language, stride, 0, 1, 2, 3, 4, 5, 6, 7>, fields) -
         instructions_of(sum_of<Language, stride, 0, 1, 2, 3>, fields);
}

/// A load, a test and a branch.
constexpr int whole_barrier = 3;

TYPED_TEST(Merging, LoadsOfOneSlotBecomeOne) {
  for (const char* options : {"collector=regional", "collector=parallel"}) {
    EXPECT_LT((cost_of_four_loads<TypeParam, 0>(options)), 4) << options;
  }
}

TYPED_TEST(Merging, LoadsOfManySlotsShareATest) {
  EXPECT_LT((cost_of_four_loads<TypeParam, 1>("collector=regional")), 4 * whole_barrier);
}

TYPED_TEST(Merging, EachLoadKeepsItsTestWhereAnotherThreadMayHealOrPreempt) {
  for (const char* options : {"collector=concurrent", "collector=parallel,preempt=1h"}) {
    EXPECT_GE((cost_of_four_loads<TypeParam, 0>(options)), 4 * whole_barrier) << options;
  }
}

/// Has the compiler see two loads of one slot with nothing but `safepoint` between them, and goes
/// on until they differ. A merged pair never would. The slot is a Local's, and so does not move.
template <class Language, class Safepoint>
void await_move(const char* collector, bool by_another_thread, Safepoint safepoint) {
  Heap heap(Options::parse(collector, Options::parse("heap=16M,stacks=precise")));
  Mutator m(heap);
  auto& slot = *reinterpret_cast<Field<Node>*>(detail::block_of(m).locals_top);
  const Local<Node> list(m, make_list(m, 3));
  std::jthread other;
  if (by_another_thread) other = std::jthread([&] { Mutator(heap).collect(Collection::young); });
  for (Word before = 0, after = 0; before == after;) {
    before = Language::load(slot);
    safepoint(m);
    after = Language::load(slot);
  }
  EXPECT_TRUE(is_list(list, 3));
  if (by_another_thread) m.blocking([&] { other.join(); });
}

TYPED_TEST(Merging, NeverCrossesAPollAnAllocationOrACall) {
  for (const char* collector : {"collector=regional", "collector=parallel"}) {
    await_move<TypeParam>(collector, true, [](Mutator& m) { m.poll(); });
    await_move<TypeParam>(collector, false, [](Mutator& m) { m.make<Node>(); });
    await_move<TypeParam>(collector, false, [](Mutator& m) { m.collect(Collection::young); });
  }
}

/// No poll here is taken, which would have the compiler read even a Field again.
TEST(MergingOfRoots, LeavesAThreadSeeingWhatAnotherAssigns) {
  Heap heap({.heap = 16 * mib});
  Mutator m(heap);
  const Local<Node> node(m, m.make<Node>());
  const auto await = [&](auto assign, auto is_assigned) {
    std::atomic<bool> has_looked{false};
    std::jthread other([&] {
      const Mutator passing(heap);
      while (!has_looked) std::this_thread::yield();
      assign();
    });
    has_looked = true;
    while (!is_assigned()) m.poll();
    m.blocking([&] { other.join(); });
  };
  Root<Node> root(m);
  await([&] { root = node; }, [&] { return root.get() != nullptr; });
  await([&] { root = nullptr; }, [handle = Handle<Node>(root)] { return handle.get() == nullptr; });
  tessera_root* const in_c = tessera_root_new(tessera_current(), 0);
  await([&] { tessera_root_set(in_c, detail::Raw::word(node)); },
        [&] { return tessera_root_get(in_c) != 0; });
  EXPECT_EQ(tessera_root_get(in_c), detail::Raw::word(node));
  tessera_root_free(in_c);
}

TYPED_TEST(Merging, ALoadInsideBlockingIsStillNamed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Heap heap({.heap = 16 * mib});
  Mutator m(heap);
  Field<Node>& field = make_list(m, 2)->next;
  const auto load_twice = [&] {
    const Word first = TypeParam::load(field);
    std::printf("%d", m.blocking([&] { return TypeParam::load(field) == first; }));
  };
  EXPECT_DEATH(load_twice(), "has no Mutator, or is inside `blocking`");
}

template <class Language>
Word store_second_in_first(Field<Node>* fields) {
  Language::store(fields[0], detail::Raw::ref<Node>(reinterpret_cast<Word*>(fields)[1]));
  return 0;
}

TYPED_TEST(Merging, AnOldValueNeedsLessOfABarrierUnlessTheHeapIsMarking) {
  const auto costs = [](const char* barrier) {
    Heap heap(
        Options::parse(barrier, Options::parse("heap=16M,collector=parallel,stacks=precise")));
    Mutator m(heap);
    const Local<Array<Field<Node>>> pair(m, m.make_array<Field<Node>>(2));
    const Local<Node> old(m, m.make<Node>());
    m.collect();
    const auto cost = [&](Ref<Node> value) {
      pair[1] = value;
      return instructions_of(store_second_in_first<TypeParam>, pair->data());
    };
    return std::pair{cost(old), cost(nullptr)};
  };
  const auto [of_old, of_null] = costs("barrier=code");
  EXPECT_LT(of_old, of_null);
  EXPECT_GT(costs("barrier=scan-marking").first, of_null);
}

TYPED_TEST(Merging, EvenAStoreOfNullSpringsTheTripwire) {
  Heap heap(Options::parse("heap=16M,preempt=1h"));
  Mutator m(heap);
  const Ref<Node> node = make_list(m, 2);
  runtime::MutatorThread& thread = *runtime::MutatorThread::current();
  thread.tripwire.set();
  thread.divert_inline_code();
  TypeParam::store(node->next, nullptr);
  EXPECT_FALSE(thread.tripwire.is_set());
}

}  // namespace
}  // namespace tessera::test
