// A whole runtime on simulated nodes.
#include <gtest/gtest.h>

#include "runtime/api/runtime.hpp"
#include "tests/numa/simulated.hpp"
#include "tests/numa/simulated_heap.hpp"
#include "tests/numa/site.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test::site {

using numa::simulated_id;
using numa::SimulatedKernel;

std::vector<int> homes() {
  return {simulated_id(0), simulated_id(1), simulated_id(2), simulated_id(3)};
}
std::vector<int> with_memory() { return homes(); }
void run_on(int node) { SimulatedKernel::cpu = static_cast<unsigned>(node / 3); }

std::unique_ptr<Heap> make_heap(const std::string& options) {
  auto heap = simulated_heap(
      without_slow_checks(Options::parse("heap=32M,region=128K,workers=4,verify=on," + options)),
      numa::ring_machine(4));
  SimulatedKernel::full = -1;
  SimulatedKernel::locator = [&space = runtime::Runtime::of(*heap).space](std::uintptr_t address) {
    // After a move to a full node, the heap learns only at its next trace that the pages stayed.
    const int believed = space.topology.kernel_id(space.node_of(address));
    return believed == SimulatedKernel::full ? SimulatedKernel::overflow.load() : believed;
  };
  return heap;
}

namespace {

TESSERA_COLLECTOR_SUITE(SimulatedNodes);

std::string with_collector(std::string_view name, std::string_view more) {
  return "collector=" + std::string(name) + ',' + std::string(more);
}

TEST_P(SimulatedNodes, AFullNodeSpillsToTheNearestAndThatIsCounted) {
  const auto heap = make_heap(with_collector(GetParam(), ""));
  SimulatedKernel::overflow = simulated_id(3);
  SimulatedKernel::full = simulated_id(2);
  on_each(*heap, {simulated_id(2)}, [&](const Resident& self) {
    const Local<Depot> depot(self.m, make_depot(self.m, mib, 1));
    shake(self.m);
    EXPECT_TRUE(is_depot(depot, mib));
    EXPECT_EQ(share_on(self.m.placement(), simulated_id(3)), 1);
  });
  EXPECT_GE(heap->numa_statistics().spilled_bytes, 2 * mib);
}

TEST_P(SimulatedNodes, AMoveThatFailedIsTriedAgain) {
  const auto heap = make_heap(with_collector(GetParam(), "numa=follow"));
  on_each(*heap, {simulated_id(0)}, [&](const Resident& self) {
    const Local<Depot> depot(self.m, make_depot(self.m, mib, 0));
    const auto collect_and_count = [&] {
      self.m.collect();
      EXPECT_FALSE(self.m.placement().shares.empty());  // It waits for the moves.
      return heap->numa_statistics().migrated_bytes;
    };
    const std::uint64_t before = collect_and_count();
    SimulatedKernel::overflow = simulated_id(0);
    SimulatedKernel::full = simulated_id(1);
    run_on(simulated_id(1));
    EXPECT_EQ(collect_and_count(), before);
    SimulatedKernel::full = -1;
    std::this_thread::sleep_for(std::chrono::seconds(1));  // The node counts as full for so long.
    EXPECT_GE(collect_and_count(), before + 3 * mib / 4);
  });
}

TEST_P(SimulatedNodes, OneThreadCanHaveMostOfAPretouchedHeapOnItsNode) {
  const auto heap = make_heap(with_collector(GetParam(), "heap=8M,pretouch=on"));
  on_each(*heap, {simulated_id(1)}, [&](const Resident& self) {
    const Local<Depot> depot(self.m, make_depot(self.m, 4 * mib, 1));
    shake(self.m);
    self.m.collect();
    EXPECT_TRUE(is_depot(depot, 4 * mib));
    EXPECT_GE(self.m.placement().local_fraction(), 0.95);
  });
  EXPECT_GT(heap->statistics().committed_bytes, 7 * mib);
}

TEST_P(SimulatedNodes, ALoneWorkerCountsTheOtherNodesObjectsAsRemote) {
  const auto heap = make_heap(with_collector(GetParam(), "workers=1,young=8M"));
  on_each(*heap, homes(), [&](const Resident& self) {
    const Local<Depot> depot(self.m, make_depot(self.m, 128 * kib, 0));
    self.once([&] { self.m.collect(Collection::young); });
  });
  const NumaStatistics statistics = heap->numa_statistics();
  EXPECT_EQ(statistics.scanned_objects, 4 * (1 + 2 * 128 * kib / parcel_bytes));
  EXPECT_EQ(statistics.remote_objects, statistics.scanned_objects / 4 * 3);
}

/// Threads push onto each other's lists, so that most references cross nodes.
void weave(const std::string& options, std::size_t turns, std::size_t links) {
  const auto heap = make_heap(options);
  Root<Array<Field<Node>>> lists;
  on_each(*heap, homes(), [&](const Resident& self) {
    Mutator& m = self.m;
    self.once([&] { lists = m.make_array<Field<Node>>(4 * links); });
    for (std::size_t turn = 1; turn <= turns; ++turn) {
      for (std::size_t i = 0; i < links; ++i) {
        const std::size_t list = 4 * i + (self.number + turn) % 4;
        const Ref<Node> longer = m.make<Node>(lists[list], turn);
        lists[list] = longer;
        m.make_array<char>(200);
      }
      self.once([&] {
        if (turn % 3 == 0) m.collect(turn % 9 == 0 ? Collection::full : Collection::young);
      });
    }
    for (std::size_t list = 0; list < 4 * links; ++list) ASSERT_TRUE(is_list(lists[list], turns));
  });
}

TEST_P(SimulatedNodes, ListsThatCrossNodesSurviveInATightHeap) {
  for (const std::string policy : {"local", "follow", "interleave"})
    weave(with_collector(GetParam(), "heap=3M,region=64K,workers=6,numa=" + policy), 12, 1100);
}

TEST_P(SimulatedNodes, ListsThatCrossNodesSurviveStress) {
  weave(
      with_collector(GetParam(),
                     "heap=4M,region=64K,pretouch=on,numa=follow,verify=stress,stress-interval=40"),
      4, 20);
}

TEST(InheritedPolicy, InterleavingReplacesTheDefault) {
  numa::Machine machine = numa::ring_machine(2);
  machine.inherited = numa::Machine::Inherited::interleave;
  EXPECT_EQ(simulated_heap({}, machine)->options().numa, NumaPolicy::interleave);
  EXPECT_EQ(simulated_heap({.numa = NumaPolicy::follow}, machine)->options().numa,
            NumaPolicy::follow);
}

TEST_P(SimulatedNodes, PlacementCountsEveryLiveByteOnThisMachine) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  const Root<Array<char>> large(m, m.make_array<char>(3 * mib - 16));
  make_garbage(m, mib);
  std::uint64_t bytes = 0;
  for (const Placement::Share& share : m.placement().shares) bytes += share.bytes;
  EXPECT_EQ(bytes, 1000 * node_bytes + 3 * mib);
}

}  // namespace
}  // namespace tessera::test::site
