// Ordinary C++ that waits, in threads that never say so, while others collect.
#include <future>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostWaits);

/// Joins a thread that takes the heap through every kind of collection.
[[gnu::noinline]] std::size_t await_collections(Heap& heap) {
  std::thread([&] {
    Mutator m(heap);
    shake(m);
  }).join();
  return 7;
}

TEST_P(HostWaits, LocalsAndRootsLastThroughAJoin) {
  Heap heap(options("verify=on"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  const Root<Node> kept(m, make_list(m, 500));
  await_collections(heap);
  EXPECT_GE(heap.statistics().pauses, 3U);
  EXPECT_TRUE(is_list(list, 1000));
  EXPECT_TRUE(is_list(kept, 500));
}

TEST_P(HostWaits, TheHolderOfAMutexMayCollect) {
  Heap heap(options("verify=on"));
  std::mutex mutex;
  Root<Node> shared;
  std::size_t length = 0;
  const auto work = [&] {
    Mutator m(heap);
    for (int round = 0; round < 10; ++round) {
      const std::scoped_lock lock(mutex);
      shared = m.make<Node>(shared, ++length);
      m.collect(Collection::young);
    }
  };
  { const std::jthread first(work), second(work), third(work); }
  const Mutator m(heap);
  EXPECT_TRUE(is_list(shared, 30));
}

TEST_P(HostWaits, TheInitialiserOfAStaticMayCollect) {
  in_new_process([] {
    Heap heap(options());
    std::atomic<int> arrived = 0;
    const auto work = [&] {
      Mutator m(heap);
      ++arrived;
      static const bool is_made = [&] {
        while (arrived != 2) m.poll();
        shake(m);
        return true;
      }();
      EXPECT_TRUE(is_made);
    };
    const std::jthread first(work), second(work);
  });
}

}  // namespace
}  // namespace tessera::test
