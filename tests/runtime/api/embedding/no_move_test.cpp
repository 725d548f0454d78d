// The scope in which nothing moves.
#include <tessera/no_move.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(NoMoveScopes);

/// Builds a list with nothing rooted, and checks it.
bool handle_request(Mutator& m, std::size_t length) {
  const NoMove scope(m, length * node_bytes);
  Node* const head = scope.pointer(m.make<Node>(nullptr, length));
  Node* tail = head;
  for (std::size_t value = length - 1; value != 0; --value) {
    tail->next = m.make<Node>(nullptr, value);
    tail = scope.pointer(tail->next);
    m.poll();
  }
  return is_list(scope.ref(head), length);
}

TEST_P(NoMoveScopes, PlainPointersSurviveWhatWouldOtherwiseCollect) {
  Heap heap(precise("verify=stress"));
  Mutator m(heap);
  EXPECT_TRUE(handle_request(m, 1000));
  const NoMove outer(m, 2 * mib);
  const Ref<Array<char>> large = m.make_array<char>(mib, 'x');
  EXPECT_TRUE(handle_request(m, 1000));
  EXPECT_EQ(large[mib - 1], 'x');
}

TEST_P(NoMoveScopes, ACollectionWaitsForTheEnd) {
  Heap heap(options());
  Mutator m(heap);
  std::atomic<bool> attached{false};
  std::jthread other;
  {
    const NoMove scope(m);
    const Ref<Node> list = make_list(m, 10);
    other = std::jthread([&] {
      Mutator own(heap);
      attached = true;
      own.collect();
    });
    EXPECT_TRUE(
        eventually([&] { return attached && barriers::poll_flag(*barriers::current_block()); }));
    make_garbage(m, mib);
    m.poll();
    EXPECT_EQ(heap.statistics().pauses, 0U);
    EXPECT_TRUE(is_list(list, 10));
  }
  m.blocking([&] { other.join(); });
  EXPECT_EQ(heap.statistics().full_collections, 1U);
}

TEST_P(NoMoveScopes, ThreadsThatAllocateOnlyInsideThemNeverRunOut) {
  Heap heap(options("heap=8M"));
  std::vector<std::jthread> threads;
  while (threads.size() < 3) {
    threads.emplace_back([&] {
      Mutator m(heap);
      const Local<Node> kept(m, make_list(m, 50'000));
      for (int request = 0; request < (sanitized ? 100 : 300); ++request)
        ASSERT_TRUE(handle_request(m, 2000));
      EXPECT_TRUE(is_list(kept, 50'000));
    });
  }
}

TEST_P(NoMoveScopes, TheReserveHoldsWhenTheHeapIsFullAndThenRunsOutCleanly) {
  Heap heap(precise());
  Mutator m(heap);
  EXPECT_TRUE(throws_naming<OutOfMemory>("NoMove", [&] { const NoMove scope(m, 64 * mib); }));
  EXPECT_TRUE(handle_request(m, 10));
  Local<Node> all(m);
  while (const Ref<Node> node = m.try_make<Node>(all, 0U)) all = node;
  EXPECT_TRUE(handle_request(m, 1000));
  all = nullptr;
  EXPECT_THROW((NoMove(m), make_garbage(m, 32 * mib)), OutOfMemory);
  make_garbage(m, 32 * mib);
}

TEST_P(NoMoveScopes, BlockingInsideOneIsNamed) {
  const auto misuse = [] {
    Heap heap(options());
    Mutator m(heap);
    const NoMove scope(m);
    m.blocking([] {});
  };
  EXPECT_DEATH(misuse(), "inside a NoMove scope");
}

}  // namespace
}  // namespace tessera::test
