// Attaching, stopping and sharing.
#include <atomic>
#include <cerrno>
#include <latch>
#include <optional>
#include <stdexcept>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Threads);

template <class Body>
void on_threads(std::size_t count, Body body) {
  std::vector<std::jthread> threads;
  while (threads.size() < count) threads.emplace_back(body, threads.size());
}

TEST_P(Threads, APollLetsACollectionGoAheadAndKeepsErrno) {
  Heap heap(options());
  std::atomic<bool> done = false;
  std::latch polling(1);
  const std::jthread poller([&] {
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 100));
    polling.count_down();
    errno = EDOM;
    while (!done) m.poll();
    EXPECT_EQ(errno, EDOM);
    EXPECT_TRUE(is_list(list, 100));
  });
  polling.wait();
  Mutator m(heap);
  shake(m);
  done = true;
  EXPECT_EQ(heap.statistics().full_collections, 1U);
}

TEST_P(Threads, BlockingLetsCollectionsGoAheadAndPassesOnResultsAndExceptions) {
  Heap heap(options());
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 100));
  const auto collect_elsewhere = [&] {
    on_threads(1, [&](std::size_t /*index*/) {
      Mutator other(heap);
      shake(other);
    });
    return 42;
  };
  EXPECT_EQ(m.blocking(collect_elsewhere), 42);
  EXPECT_THROW(m.blocking([] { throw std::domain_error("thrown"); }), std::domain_error);
  EXPECT_TRUE(is_list(list, 100));
}

TEST_P(Threads, AMutatorDetachesAndAnEnterStaysAttachedButSafe) {
  Heap heap(options());
  on_threads(1, [&](std::size_t /*index*/) {
    {
      const Mutator m(heap);
      EXPECT_EQ(heap.statistics().threads, 1U);
    }
    EXPECT_EQ(heap.statistics().threads, 0U);
    { const Heap::Enter entered(heap); }
    EXPECT_EQ(heap.statistics().threads, 1U);
    on_threads(1, [&](std::size_t /*index*/) { Mutator(heap).collect(); });
  });
  EXPECT_EQ(heap.statistics().full_collections, 1U);
  EXPECT_EQ(heap.statistics().threads, 0U);
}

TEST_P(Threads, ScopesNestEvenInsideBlocking) {
  Heap heap(options("verify=on"));
  Heap::Enter outer(heap);
  const Local<Node> list(outer, make_list(outer, 10));
  const auto callback = [&] {
    Heap::Enter inner(heap);
    const Local<Node> longer(inner, inner.make<Node>(list, 11));
    shake(inner);
    EXPECT_TRUE(is_list(longer, 11));
    EXPECT_EQ(heap.statistics().threads, 1U);
  };
  callback();
  outer.blocking(callback);
  EXPECT_TRUE(is_list(list, 10));
}

TEST_P(Threads, APoolThreadOutlivesTheHeapsThatItEnters) {
  std::optional<Heap> heap;
  on_threads(1, [&](std::size_t /*index*/) {
    for (int i = 0; i < 3; ++i) {
      on_threads(1, [&](std::size_t /*index*/) { heap.emplace(options()); });
      Heap::Enter m(*heap);
      EXPECT_TRUE(is_list(make_list(m, 10), 10));
    }
    on_threads(1, [&](std::size_t /*index*/) { heap.reset(); });
  });
}

TEST_P(Threads, HeapsAreIndependentAndAThreadRunsInOneAtATime) {
  Heap first(options("verify=on"));
  Heap second(options("heap=32M,verify=on"));
  Mutator in_first(first);
  const Local<Node> first_list(in_first, make_list(in_first, 1000));
  {
    Mutator in_second(second);
    const Local<Node> second_list(in_second, make_list(in_second, 2000));
    // This thread never polls meanwhile, so the first heap must count it as safe.
    on_threads(1, [&](std::size_t /*index*/) { Mutator(first).collect(); });
    EXPECT_EQ(second.statistics().pauses, 0U);
    shake(in_second);
    EXPECT_TRUE(is_list(second_list, 2000));
  }
  EXPECT_EQ(first.statistics().full_collections, 1U);
  EXPECT_TRUE(is_list(first_list, 1000));
}

TEST_P(Threads, SeveralHeapsCollectAtOnce) {
  on_threads(4, [](std::size_t index) {
    Heap heap(options("heap=4M"));
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 1000 + index));
    make_garbage(m, 16 * mib);
    EXPECT_TRUE(is_list(list, 1000 + index));
  });
}

TEST_P(Threads, ConcurrentRequestsForACollectionMerge) {
  constexpr std::size_t count = 8;
  Heap heap(precise());  // Or a signal could stop a thread at the latch, before it has asked.
  // A cycle has begun before its first pause has, so those who ask after that share a second one.
  const std::uint64_t most = is_concurrent() ? 2 : 1;
  for (int round = 0; round < 5; ++round) {
    const std::uint64_t before = heap.statistics().full_collections;
    // No collection can begin until all are running, nor then until each has asked for one.
    std::latch running(count);
    on_threads(count, [&](std::size_t /*index*/) {
      Mutator m(heap);
      running.arrive_and_wait();
      m.collect();
      EXPECT_GT(heap.statistics().full_collections, before);
    });
    ASSERT_LE(heap.statistics().full_collections, before + most);
  }
}

TEST_P(Threads, SixtyFourPushOntoOneStackThroughCollections) {
  constexpr std::size_t count = 64;
  constexpr std::size_t pushes = 500;
  Heap heap(options());
  Mutator owner(heap);
  const Root<Array<AtomicField<Node>>> stack(owner, owner.make_array<AtomicField<Node>>(1));
  std::latch attached(count);
  const auto push_all = [&](std::size_t /*index*/) {
    Mutator m(heap);
    m.blocking([&] { attached.arrive_and_wait(); });
    for (std::size_t i = 0; i < pushes; ++i) {
      make_garbage(m, 2 * kib);
      const Ref<Node> node = m.make<Node>();
      Ref<Node> top = stack[0].load();
      do {
        node->next = top;
        node->value = top ? top->value + 1 : 1;
      } while (!stack[0].compare_exchange(top, node));
    }
  };
  owner.blocking([&] { on_threads(count, push_all); });
  EXPECT_TRUE(is_list(stack[0], count * pushes));
  EXPECT_GE(heap.statistics().pauses, 3U);
}

}  // namespace
}  // namespace tessera::test
