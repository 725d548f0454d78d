// How tasks get to the workers of their own node.
#include <gtest/gtest.h>

#include <map>
#include <thread>
#include <vector>

#include "runtime/workers/gang.hpp"
#include "runtime/workers/shared_work.hpp"
#include "tests/numa/simulated.hpp"

namespace tessera::runtime {
namespace {

using numa::Node;

class TaskRouters : public testing::Test, public Exchange {
 protected:
  TaskRouters() { router.start(Node{0}); }

  void post(Node node, Batch batch) override { posted[node].push_back(batch.size()); }
  [[nodiscard]] bool is_hungry(Node node) const override { return node == hungry; }
  void send(std::size_t count, Node node) {
    for (Word task = 0; task < count; ++task) router.send(task, node);
  }

  using Posted = std::map<Node, std::vector<std::size_t>>;
  const numa::Topology ring = numa::simulated_ring(4);
  TaskStack stack;
  TaskRouter router{stack, *this, ring};
  Posted posted;
  std::optional<Node> hungry;
};

TEST_F(TaskRouters, KeepTheirOwnNodesTasksAndHandOverTheRestInBatches) {
  send(1000, Node{0});
  send(2 * TaskRouter::batch_size + 100, Node{2});
  EXPECT_EQ(stack.size(), 1000U);
  EXPECT_EQ(posted, (Posted{{Node{2}, {TaskRouter::batch_size, TaskRouter::batch_size}}}));
  router.flush();
  EXPECT_EQ(posted[Node{2}].back(), 100U);
}

TEST_F(TaskRouters, FeedANodeThatWaitsBeforeTheBatchIsFull) {
  send(100, Node{1});
  send(100, Node{3});
  hungry = Node{3};
  router.feed();
  EXPECT_EQ(posted, (Posted{{Node{3}, {100}}}));
}

TEST_F(TaskRouters, TakeBackAFewTasksAndGiveUpWhatGrowsFromThem) {
  send(2, Node{1});
  send(TaskRouter::least_batch, Node{2});
  ASSERT_TRUE(router.refill());
  send(5, Node{1});
  EXPECT_EQ(stack.size(), 7U);
  hungry = Node{1};
  for (int i = 0; i < 100; ++i) router.feed();
  EXPECT_EQ(posted, (Posted{{Node{1}, {7}}, {Node{2}, {TaskRouter::least_batch}}}));
  EXPECT_FALSE(router.refill());
}

TEST(NodeWorkers, TakeTheirOwnNodesBatchesAndThenTheNearest) {
  const numa::Topology ring = numa::simulated_ring(4);
  WorkQueues queues(ring, 1);
  queues.begin();
  WorkQueue& queue = *queues.join(WorkerId{});
  ASSERT_EQ(queue.node(), Node{0});
  for (const Word node : {2U, 3U, 1U}) queue.router.send(node, static_cast<Node>(node));
  queue.router.flush();
  EXPECT_FALSE(queues.find_near_work(queue));
  std::vector<Word> order;
  while (queues.find_work(queue)) order.push_back(queue.pop());
  EXPECT_EQ(order, (std::vector<Word>{1, 3, 2}));
}

TEST(NodeWorkers, AreBoundEvenlyCountingTheCaller) {
  const numa::Topology ring = numa::simulated_ring(4);
  WorkerPool pool("test", 8, WorkerPool::Sizing::always_all, ring);
  for (const unsigned cpu : {2U, 0U}) {
    numa::SimulatedKernel::cpu = cpu;
    std::array<Node, 8> nodes{};
    std::atomic<std::size_t> arrived{0};
    pool.run(8, [&](WorkerId worker) {
      nodes.at(index(worker)) = ring.current();
      for (++arrived; arrived < 8;) std::this_thread::yield();
    });
    for (const Node node : ring.nodes()) EXPECT_EQ(std::ranges::count(nodes, node), 2);
  }
}

TEST(NodeWorkers, RunEveryTaskOnceHoweverItIsHandedAround) {
  const numa::Topology ring = numa::simulated_ring(4);
  Gang gang("test", ring, 7, WorkerPool::Sizing::always_all);
  for (std::size_t round = 0; round < 150; ++round) {
    const std::size_t fan_out = 1 + round % 5;
    std::vector<std::atomic<int>> runs(1 + round * round);
    gang.trace(2 + round % 6, [&](auto /*shared*/, WorkerId worker, WorkQueue& queue) {
      if (worker == WorkerId{}) queue.push(0);
      const auto run = [&](Word task) {
        ++runs[task];
        if (task % 1024 == 0) std::this_thread::yield();
        const Word end = std::min((task + 1) * fan_out + 1, runs.size());
        for (Word child = task * fan_out + 1; child < end; ++child)
          queue.router.send(child, static_cast<Node>((child >> round % 11) % 4));
      };
      do {
        queue.drain([](Word /*task*/) {}, run, queue.sharing());
      } while (gang.find_work(queue));
      EXPECT_TRUE(std::ranges::all_of(runs, [](const auto& count) { return count == 1; })) << round;
    });
  }
}

TEST(NodeWorkers, TakeConcurrentTasksInOrderOfDistance) {
  const numa::Topology ring = numa::simulated_ring(4);
  os::Notifier changed;
  SharedWork<int> work(changed, ring);
  for (const int node : {0, 2, 1, 3}) work.add(static_cast<Node>(node), node);
  std::vector<int> order;
  work.work([] { return true; }, WhenIdle::leave, [&](int task) { order.push_back(task); });
  EXPECT_EQ(order, (std::vector{0, 1, 3, 2}));
}

}  // namespace
}  // namespace tessera::runtime
