// What each value of `numa` does, through the public API, with a thread on each node.
#include <gtest/gtest.h>

#include <cstdio>

#include "tests/numa/site.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test::site {
namespace {

class Policies : public CollectorTest {
 protected:
  Heap& start(const std::string& more) {
    heap_ = make_heap("collector=" + std::string(GetParam()) + ',' + more);
    region = heap_->options().region;
    return *heap_;
  }

  /// Prints the figure too, for docs/performance.md.
  static double local_fraction(Mutator& m) {
    const double fraction = m.placement().local_fraction().value();
    std::printf("local_fraction %.3f\n", fraction);
    return fraction;
  }

  /// Each thread keeps replacing parts of its own data, among collections of every kind.
  double churn(Heap& heap) const {
    double fraction = -1;
    on_each(heap, homes(), [&](const Resident& self) {
      const Local<Depot> depot(self.m, make_depot(self.m, 2 * region, 1));
      for (std::size_t round = 0; round < 6; ++round) {
        for (std::size_t list = round; list < depot_lists; list += 6)
          restock(self.m, depot, list, 2 * region, 2);
        self.once([&] { self.m.collect(round % 3 == 1 ? Collection::full : Collection::young); });
      }
      EXPECT_TRUE(is_depot(depot, 2 * region));
      self.once([&] { fraction = local_fraction(self.m); });
    });
    return fraction;
  }

  /// Each thread passes what it has made to the next. Data that is old by then needs a collection
  /// of the old generation.
  double hand_over(Heap& heap, Collection extent) const {
    std::vector<Root<Depot>> shelves(homes().size());
    double fraction = -1;
    on_each(heap, homes(), [&](const Resident& self) {
      Local<Depot> depot(self.m, make_depot(self.m, 2 * region, 0));
      if (extent == Collection::full) self.once([&] { self.m.collect(); });
      shelves[(self.number + 1) % shelves.size()] = depot;
      self.once([] {});
      depot = std::exchange(shelves[self.number], {}).get();
      self.once([&] {
        for (int i = 0; i < 2; ++i) self.m.collect(extent);
        fraction = local_fraction(self.m);
      });
      EXPECT_TRUE(is_depot(depot, 2 * region));
    });
    return fraction;
  }

  /// The bytes that collections copied within a node, and between two.
  static std::pair<std::uint64_t, std::uint64_t> copied(const Heap& heap) {
    const auto matrix = heap.numa_statistics().copied_bytes;
    std::pair<std::uint64_t, std::uint64_t> sums;
    for (std::size_t from = 0; from < matrix.size(); ++from) {
      for (std::size_t to = 0; to < matrix.size(); ++to)
        (from == to ? sums.first : sums.second) += matrix[from][to];
    }
    return sums;
  }

  std::size_t region = 0;

 private:
  std::unique_ptr<Heap> heap_;
};

INSTANTIATE_TEST_SUITE_P(Every, Policies, testing::ValuesIn(collectors),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(Policies, LocalKeepsEachThreadsDataOnItsNode) {
  Heap& heap = start("");
  EXPECT_GE(churn(heap), 0.95);
  const auto [within, between] = copied(heap);
  EXPECT_GT(within, 10 * between);
  EXPECT_EQ(heap.numa_statistics().nodes, with_memory());
}

TEST_P(Policies, InterleaveSpreadsItOverEveryNode) {
  Heap& heap = start("numa=interleave");
  EXPECT_NEAR(churn(heap), 1.0 / static_cast<double>(with_memory().size()), 0.1);
  EXPECT_GT(copied(heap).second, 0U);
}

TEST_P(Policies, LocalLeavesHandedOverDataWithItsMaker) {
  EXPECT_LE(hand_over(start(""), Collection::young), 0.05);
}

TEST_P(Policies, FollowBringsYoungDataToItsConsumer) {
  // With no collection before the hand-over, which might promote the data.
  const std::string eden = std::to_string(start("").options().heap / 2);
  EXPECT_GE(hand_over(start("numa=follow,stacks=precise,young=" + eden), Collection::young), 0.95);
}

TEST_P(Policies, FollowBringsOldDataToItsConsumer) {
  Heap& heap = start("numa=follow,stacks=precise");  // A stale word is its maker's claim to it.
  EXPECT_GE(hand_over(heap, Collection::full), 0.95);
  EXPECT_GT(heap.numa_statistics().migrated_bytes + copied(heap).second, homes().size() * region);
}

TEST_P(Policies, AThreadThatMigratesAllocatesOnItsNewNode) {
  Heap& heap = start("");
  on_each(heap, {homes().front()}, [&](const Resident& self) {
    make_garbage(self.m, region);
    run_on(homes().back());
    make_garbage(self.m, region / 4);  // The most that a buffer holds.
    const Local<Depot> depot(self.m, make_depot(self.m, region, 0));
    EXPECT_EQ(share_on(self.m.placement(), homes().back()), 1);
  });
}

TEST_P(Policies, LargeObjectsAreInterleavedUnlessANodeIsNamed) {
  Heap& heap = start("");
  on_each(heap, {homes().front()}, [&](const Resident& self) {
    Mutator& m = self.m;
    const std::size_t bytes = 2 * homes().size() * region - 64;
    Local<Array<char>> large(m, m.make_array<char>(bytes));
    const Placement spread = m.placement();
    for (const int node : homes())
      EXPECT_NEAR(share_on(spread, node), 1.0 / static_cast<double>(homes().size()), 0.01);

    m.place_large_on(with_memory().back());
    large = m.make_array<char>(bytes);
    m.collect();
    EXPECT_EQ(share_on(m.placement(), with_memory().back()), 1);
    EXPECT_TRUE(
        throws_naming<std::invalid_argument>("no node 999", [&] { m.place_large_on(999); }));
  });
}

TEST_P(Policies, OffTreatsTheMachineAsOneNode) {
  Heap& heap = start("numa=off");
  on_each(heap, homes(), [&](const Resident& self) {
    const Local<Depot> depot(self.m, make_depot(self.m, region / 2, 2));
    self.once([&] { self.m.collect(Collection::young); });
    EXPECT_TRUE(is_depot(depot, region / 2));
  });
  const NumaStatistics statistics = heap.numa_statistics();
  EXPECT_EQ(statistics.nodes.size(), 1U);
  EXPECT_GT(statistics.copied_bytes.at(0).at(0), 0U);
}

}  // namespace
}  // namespace tessera::test::site
