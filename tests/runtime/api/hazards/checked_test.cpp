// Misuse that a checked build names the first time that it runs.
#include <coroutine>
#include <memory>
#include <optional>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Checked);

using Mistake = void(Heap&, Mutator&);

void expect_named(const Options& options, const char* message, Mistake* mistake) {
  const auto run = [&] {
    Heap heap(options);
    Mutator m(heap);
    mistake(heap, m);
  };
  EXPECT_DEATH(run(), std::string("tessera: .*") + message);
}

struct Pair {
  Field<Node> first;
  Field<Node> second;
  static constexpr auto fields = tessera::fields<Pair>(&Pair::first, &Pair::second);
};

TEST_P(Checked, TwoAllocationsAmongTheArgumentsOfOneCall) {
  expect_named(precise(), "stale Ref",
               [](Heap&, Mutator& m) { m.make<Pair>(m.make<Node>(), m.make<Node>()); });
}

TEST_P(Checked, ARefKeptAcrossAnyCallThatCouldMoveIt) {
  expect_named(precise(), "stale Ref", [](Heap&, Mutator& m) {
    const Ref<Node> kept = m.make<Node>();
    m.poll();
    kept->value = 1;
  });
  expect_named(precise(), "stale Ref", [](Heap&, Mutator& m) {
    const Ref<Node> kept = m.make<Node>();
    m.blocking([] {});
    kept->value = 1;
  });
  expect_named(precise("explicit-gc=off"), "stale Ref", [](Heap&, Mutator& m) {
    const Ref<Node> kept = m.make<Node>();
    m.collect();
    kept->value = 1;
  });
}

TEST_P(Checked, ARefOutlivesCallsThatMoveNothing) {
  Heap heap(precise());
  Mutator m(heap);
  const Ref<Array<char>> kept = m.make_array<char>(3, 'k');
  const Local<Array<char>> local(m, kept);
  const Root<Array<char>> root(m, kept);
  const Pin pin(m, kept);
  EXPECT_EQ(kept[2], 'k');
}

struct Allocating {
  explicit Allocating(Mutator* m) { m->make<Node>(); }
};

TEST_P(Checked, AConstructorThatReachesTheMutator) {
  expect_named(options(), "constructor of a managed object used the Mutator",
               [](Heap&, Mutator& m) { m.make<Allocating>(&m); });
}

struct Forgetful {
  Field<Node> listed;
  Field<Node> forgotten;
  static constexpr auto fields = tessera::fields<Forgetful>(&Forgetful::listed);
};

TEST_P(Checked, AFieldMissingFromFields) {
  expect_named(options(), "Forgetful is missing from its `fields`",
               [](Heap&, Mutator& m) { m.make<Forgetful>(); });
  expect_named(options(), "Forgetful.* is missing from its `fields`",
               [](Heap&, Mutator& m) { m.make_array<Forgetful>(2); });
}

TEST_P(Checked, AFieldOutsideTheHeap) {
  expect_named(options(), "constructed outside the heap",
               [](Heap&, Mutator&) { const std::vector<Field<Node>> orders(3); });
  expect_named(options(), "constructed outside the heap",
               [](Heap&, Mutator&) { [[maybe_unused]] const Node on_the_stack{}; });
}

/// Runs at once, up to its first co_await, and is resumed by hand.
struct Task {
  // NOLINTNEXTLINE(readability-identifier-naming): the language's name
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::abort(); }
  };
  std::coroutine_handle<> handle;
};

Task allocate_later(Mutator& m) {
  co_await std::suspend_always();
  m.make<Node>();
}

TEST_P(Checked, AMutatorCarriedAcrossCoAwait) {
  expect_named(options(), "Mutator was used off its own thread", [](Heap& heap, Mutator& m) {
    m.make<Node>();  // So that the next one could take the fast path.
    std::thread([&heap, task = allocate_later(m)] {
      const Heap::Enter pool_thread(heap);
      task.handle.resume();
    }).join();
  });
}

TEST_P(Checked, TheHeapTouchedInsideBlocking) {
  expect_named(options(), "while blocked",
               [](Heap&, Mutator& m) { m.blocking([&] { m.make<Node>(); }); });
  expect_named(options(), "while that thread was blocked", [](Heap&, Mutator& m) {
    const Local<Node> node(m, m.make<Node>());
    m.blocking([&] { node->value = 1; });
  });
  expect_named(options(), "inside `blocking`", [](Heap&, Mutator& m) {
    const Root<Node> node(m, m.make<Node>());
    m.blocking([&] { node->value = 1; });
  });
}

TEST_P(Checked, LocalsEndedOutOfOrder) {
  expect_named(options(), "outlived one that was made before it", [](Heap&, Mutator& m) {
    std::optional<Local<Node>> first(std::in_place, m);
    const Local<Node> second(m);
    first.reset();
  });
}

TEST_P(Checked, AReferenceIntoAnotherHeap) {
  expect_named(options(), "another heap", [](Heap& heap, Mutator& m) {
    const Root<Node> foreign(m, m.make<Node>());
    Heap other(heap.options());
    Mutator in_other(other);
    in_other.make<Node>(foreign, 2);
  });
}

TEST_P(Checked, NullIndicesAndIntegers) {
  expect_named(options(), "null reference",
               [](Heap&, Mutator& m) { m.make<Node>()->next->value = 1; });
  expect_named(options(), "index out of range",
               [](Heap&, Mutator& m) { m.make_array<int>(3)[3] = 1; });
  expect_named(options(), "integer out of range",
               [](Heap&, Mutator&) { Tagged<>::integer(Tagged<>::max + 1); });
  expect_named(options(), "holds none", [](Heap&, Mutator& m) {
    static_cast<void>(Ref<Tagged<>>(m.make<Node>()).integer());
  });
}

TEST_P(Checked, AHeapDestroyedTooSoon) {
  expect_named(options(), "while a Mutator was using it",
               [](Heap& heap, Mutator&) { std::destroy_at(&heap); });
  expect_named(options(), "before one of its Roots", [](Heap& heap, Mutator&) {
    Root<Node> root;
    Heap brief(heap.options());
    Mutator m(brief);
    root = m.make<Node>();
  });
}

}  // namespace
}  // namespace tessera::test
