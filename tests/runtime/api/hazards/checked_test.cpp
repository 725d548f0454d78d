// Misuse that a checked build names the first time that it runs.
#include <algorithm>
#include <coroutine>
#include <functional>
#include <memory>
#include <optional>
#include <tessera/vector.hpp>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/mistakes.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Checked);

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
  expect_named(precise(), "constructed outside the heap",
               [](Heap&, Mutator&) { const std::vector<Field<Node>> orders(3); });
  expect_named(precise(), "constructed outside the heap",
               [](Heap&, Mutator&) { [[maybe_unused]] const Node on_the_stack{}; });
  expect_named(options(), "constructed outside the heap, in memory that is not scanned",
               [](Heap&, Mutator&) { const std::vector<Node> nodes(3); });
  expect_named(options(), "kept outside the heap", [](Heap&, Mutator& m) {
    std::vector<Node> nodes;
    nodes.push_back(Node{m.make<Node>(), 1});
    m.poll();
    nodes[0].next->value = 1;
  });
}

TEST_P(Checked, AlgorithmsMayTakeFieldsOutForAMoment) {
  for (const char* stacks : {"stacks=scanned", "stacks=precise"}) {
    Heap heap(options(stacks));
    Mutator m(heap);
    const Local<Array<Field<Node>>> nodes(m, m.make_array<Field<Node>>(40));
    for (std::size_t i = 0; i < 40; ++i) nodes[i] = m.make<Node>(nullptr, 40 - i);
    std::ranges::stable_sort(*nodes, {}, &Node::value);
    EXPECT_EQ(nodes[0]->value, 1U);
  }
}

TEST_P(Checked, AContainersMemberFunctionWhenStacksArePrecise) {
  expect_named(precise(), "call the static one",
               [](Heap&, Mutator& m) { m.make<Vector<int>>()->push_back(m, 1); });
}

TEST_P(Checked, ARefToWhatIsNoManagedObject) {
  expect_named(options(), "not the whole of a managed object", [](Heap&, Mutator&) {
    Node on_the_stack{};
    static_cast<void>(ref_to(&on_the_stack));
  });
}

TEST_P(Checked, AHandleThatIsReturnedFromItsLocalsScope) {
  expect_named(options(), "a Handle outlived", [](Heap&, Mutator& m) {
    const Handle<Node> handle = [&]() -> Handle<Node> { return Local<Node>(m, m.make<Node>()); }();
    handle->value = 1;
  });
}

TEST_P(Checked, ARefOnAnyThreadsStackOrInAContainerOutlivesCalls) {
  Heap heap(options());
  Mutator m(heap);
  const Ref<Node> list = make_list(m, 3);
  const std::vector<Ref<Node>> lists{list};
  Ref<Node> result;
  m.blocking([&] {
    std::thread([&] {
      Mutator other(heap);
      EXPECT_TRUE(is_list(list, 3) && is_list(lists[0], 3));
      result = make_list(other, 2);
    }).join();
  });
  const std::function<bool()> used_at_once = [list] { return is_list(list, 3); };
  EXPECT_TRUE(used_at_once());
  EXPECT_TRUE(is_list(result, 2));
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

Task read_later(Ref<Node> node) {
  co_await std::suspend_always();
  node->value = 1;
}

TEST_P(Checked, ARefWhereTheHeapCannotSeeIt) {
  constexpr const char* advice = "stale Ref: it was kept where the heap cannot see it.*keep a Root";
  expect_named(options(), advice, [](Heap&, Mutator& m) {
    const std::function<bool()> check = [list = make_list(m, 1)] { return is_list(list, 1); };
    m.poll();
    check();
  });
  expect_named(options(), advice, [](Heap& heap, Mutator& m) {
    const auto work = [&heap](Ref<Node> node) {
      const Mutator own(heap);
      node->value = 1;
    };
    std::thread thread(work, m.make<Node>());
    m.blocking([&] { thread.join(); });
  });
  expect_named(options(), advice, [](Heap&, Mutator& m) {
    const Task task = read_later(m.make<Node>());
    m.poll();
    task.handle.resume();
  });
  expect_named(options(), advice, [](Heap&, Mutator& m) {
    static const Ref<Node> global = m.make<Node>();
    m.poll();
    global->value = 1;
  });
  expect_named(options(), advice, [](Heap& heap, Mutator&) {
    Heap other(heap.options());
    const Ref<Node> node = Mutator(other).make<Node>();
    const Mutator again(other);
    node->value = 1;
  });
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
