#include "numa/topology.hpp"

#include <gtest/gtest.h>
#include <numaif.h>

#include <array>
#include <bit>
#include <vector>

#include "tests/numa/simulated.hpp"

namespace tessera::numa {
namespace {

using Order = std::vector<std::size_t>;

Order order_from(const Topology& topology, std::size_t from) {
  Order order;
  for (const Node node : topology.by_distance(static_cast<Node>(from))) {
    order.push_back(index(node));
  }
  return order;
}

TEST(Topology, OrdersNodesOutwardAndSpreadsTies) {
  const Topology ring = simulated_ring(4);
  EXPECT_EQ(order_from(ring, 0), (Order{0, 1, 3, 2}));
  EXPECT_EQ(order_from(ring, 1), (Order{1, 2, 0, 3}));
  EXPECT_EQ(order_from(ring, 2), (Order{2, 3, 1, 0}));
  EXPECT_EQ(order_from(ring, 3), (Order{3, 0, 2, 1}));
}

TEST(Topology, ANodeComesFirstEvenWhenDistancesAreLopsidedOrUnknown) {
  const Topology odd({{{0, {10, 40, 20}}, {8, {0, 0, 0}}, {255, {30, 5, 10}}}, {}, false});
  EXPECT_EQ(order_from(odd, 0), (Order{0, 2, 1}));
  EXPECT_EQ(order_from(odd, 1), (Order{1, 2, 0}));
  EXPECT_EQ(order_from(odd, 2), (Order{2, 1, 0}));
}

TEST(Topology, TheCurrentNodeIsThatOfTheCpu) {
  EXPECT_EQ(simulated_ring(4, [](std::size_t /*cpu*/) { return 2; }).current(), Node{2});
}

TEST(Topology, ACpuAddedLaterUsesTheFirstNode) {
  EXPECT_EQ(Topology({{{4, {10, 20}}, {6, {20, 10}}}, {}, false}).current(), Node{0});
}

using Mask = std::array<unsigned long, 16>;
constexpr unsigned long mask_bits = 16 * 64;

TEST(Topology, DiscoversTheNodesThatTheKernelAllows) {
  Mask allowed{};
  ::get_mempolicy(nullptr, allowed.data(), mask_bits + 1, nullptr, MPOL_F_MEMS_ALLOWED);
  int count = 0;
  for (const unsigned long word : allowed) count += std::popcount(word);
  const Topology machine = Topology::discover();
  EXPECT_EQ(machine.size(), static_cast<std::size_t>(std::max(count, 1)));
  EXPECT_LT(index(machine.current()), machine.size());
}

TEST(Topology, BindsByTheKernelsNumberAndSurvivesARefusal) {
  const os::Mapping memory(os::page_bytes, os::Access::read_write);
  void* const page = memory.range().data();
  int real = 0;
  if (::get_mempolicy(&real, nullptr, 0, page, MPOL_F_NODE | MPOL_F_ADDR) != 0) {
    GTEST_SKIP() << "the NUMA calls are refused here";
  }
  Mask nodes{};
  const auto policy = [&] {
    int mode = -1;
    ::get_mempolicy(&mode, nodes.data(), mask_bits + 1, page, MPOL_F_ADDR);
    return mode;
  };
  const Topology sparse({{{1023, {10, 20}}, {real, {20, 10}}}, {}, true});
  sparse.prefer(memory.range(), Node{0});
  EXPECT_EQ(policy(), MPOL_DEFAULT);
  sparse.prefer(memory.range(), Node{1});
  EXPECT_EQ(policy(), MPOL_PREFERRED);
  EXPECT_EQ(nodes.at(static_cast<std::size_t>(real / 64)), 1UL << real % 64);
}

}  // namespace
}  // namespace tessera::numa
