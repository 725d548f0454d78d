#include "numa/topology.hpp"

#include <gtest/gtest.h>

#include <array>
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
  const Topology odd(
      Machine{.nodes = {{0, true, {10, 40, 20}}, {8, true, {0, 0, 0}}, {255, true, {30, 5, 10}}}});
  EXPECT_EQ(order_from(odd, 0), (Order{0, 2, 1}));
  EXPECT_EQ(order_from(odd, 1), (Order{1, 2, 0}));
  EXPECT_EQ(order_from(odd, 2), (Order{2, 1, 0}));
}

TEST(Topology, TheCurrentNodeIsThatOfTheCpuOrForOneAddedLaterTheFirst) {
  const Topology ring = simulated_ring(4);
  SimulatedKernel::cpu = 6;
  EXPECT_EQ(ring.current(), Node{2});
  SimulatedKernel::cpu = SimulatedKernel::cpus + 1;
  EXPECT_EQ(ring.current(), Node{0});
  SimulatedKernel::cpu = 0;
}

TEST(Topology, TheNearestNodeStandsInForOneWithoutUsableMemory) {
  Machine machine = ring_machine(5);
  machine.nodes[2].has_usable_memory = machine.nodes[3].has_usable_memory = false;
  const Topology topology(machine);
  EXPECT_EQ(topology.size(), 3U);
  EXPECT_EQ(topology.kernel_id(topology.node_of(Cpu{2})), simulated_id(1));
  EXPECT_EQ(topology.kernel_id(topology.node_of(Cpu{3})), simulated_id(4));
  EXPECT_EQ(topology.kernel_id(Cpu{3}), simulated_id(3));
  EXPECT_EQ(topology.stand_in_for(simulated_id(3) + 1), std::nullopt);
}

TEST(Topology, ANodeWithoutCpusIsNobodysHome) {
  Machine machine = ring_machine(3);
  std::ranges::replace(machine.node_of_cpu, simulated_id(1), simulated_id(2));
  const Topology topology(machine);
  EXPECT_EQ(topology.size(), 3U);
  EXPECT_TRUE(std::ranges::equal(topology.homes(), std::array{Node{0}, Node{2}}));
}

TEST(Topology, HasOneNodeWhenItMayNotChoose) {
  Machine refused = ring_machine(4);
  refused.can_bind = false;
  EXPECT_FALSE(Topology(refused).is_spread());
  Machine preferred = ring_machine(4);
  preferred.inherited = Machine::Inherited::other;
  EXPECT_FALSE(Topology(preferred).is_spread());
}

TEST(Topology, DiscoversThisMachine) {
  const Topology machine = Topology::discover();
  EXPECT_LT(index(machine.current()), machine.size());
  EXPECT_EQ(machine.stand_in_for(machine.kernel_id(Node{})), Node{});
}

}  // namespace
}  // namespace tessera::numa
