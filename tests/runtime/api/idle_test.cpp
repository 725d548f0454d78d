// Programs that allocate too little to cause a collection.
#include <atomic>
#include <tessera/cleanup.hpp>

#include "runtime/policy/idle_rule.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

using namespace std::chrono_literals;

TESSERA_COLLECTOR_SUITE(IdlePrograms);

TEST_P(IdlePrograms, GetTheirMemoryBackAndTheirFinalizersRunDespiteATrickle) {
  std::atomic<bool> finalized{false};
  Heap heap(precise("heap=128M,uncommit-delay=100ms"));
  Mutator m(heap);
  {
    const Local<Node> list(m, make_list(m, 24 * mib / node_bytes));
    add_finalizer(m, list, [&](Mutator& /*inner*/, Handle<Node> /*list*/) { finalized = true; });
    m.collect();
  }
  EXPECT_TRUE(eventually([&] {
    m.make<Node>();
    m.blocking([] { std::this_thread::sleep_for(5ms); });
    return finalized && heap.statistics().committed_bytes <= 8 * mib;
  }));
}

TEST_P(IdlePrograms, AreNotHeldUpForAThreadThatDoesNotPoll) {
  Heap heap(options("heap=128M,uncommit-delay=100ms,watchdog=10ms"));
  Mutator m(heap);
  const Local<Array<char>> live(m, m.make_array<char>(16 * mib));
  m.collect();
  ::testing::internal::CaptureStderr();
  std::atomic<bool> done{false};
  const std::jthread timer([&] {
    std::this_thread::sleep_for(1500ms);
    done = true;
  });
  while (!done) std::this_thread::yield();
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

/// A program that is looked at each second, and whose collections take 10 ms.
struct Program {
  int collections_in(int seconds, std::size_t bytes_a_second) {
    int collections = 0;
    for (int second = 0; second < seconds; ++second) {
      heap = {heap.time + 1s, heap.allocated_bytes + bytes_a_second,
              heap.used_bytes + bytes_a_second};
      if (!rule.is_due(heap)) continue;
      const runtime::IdleRule::Sample before = heap;
      heap = {heap.time + 10ms, heap.allocated_bytes, live};
      rule.on_collected(before, heap);
      ++collections;
    }
    return collections;
  }

  std::size_t live = 100 * mib;
  runtime::IdleRule::Sample heap{{}, live, live};
  runtime::IdleRule rule{5s, {}};
};

TEST(IdleRule, CollectsOnceForAProgramThatHasStopped) {
  Program program;
  EXPECT_EQ(program.collections_in(7, 0), 1);
  EXPECT_EQ(program.collections_in(10'000, 0), 0);
  program.rule.on_change();
  EXPECT_EQ(program.collections_in(7, 0), 1);
}

TEST(IdleRule, LeavesABusyProgramAloneAndGivesUpOnOneThatKeepsEverything) {
  Program program;
  EXPECT_EQ(program.collections_in(20, 200 * mib), 0);
  program.heap.used_bytes = program.live;
  EXPECT_GE(program.collections_in(15, kib), 2);
  EXPECT_LE(program.collections_in(3600, kib), 10);
}

}  // namespace

}  // namespace tessera::test
