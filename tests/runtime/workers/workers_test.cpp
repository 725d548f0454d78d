// A job that fails to terminate shows here as a test that never ends.
#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "runtime/workers/gang.hpp"
#include "runtime/workers/task_list.hpp"
#include "tests/numa/simulated.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;
using Counts = std::vector<std::atomic<int>>;
constexpr auto always_all = WorkerPool::Sizing::always_all;

bool all_are(const Counts& counts, int expected) {
  return std::ranges::all_of(counts, [&](const auto& count) { return count == expected; });
}

/// Keeps a job open until `count` workers have joined it.
void meet(std::atomic<std::size_t>& arrived, std::size_t count) {
  for (++arrived; arrived < count;) std::this_thread::yield();
}

TEST(WorkerPool, MeritsMoreWorkersForMoreWorkUpToItsLimit) {
  const WorkerPool pool("test", 8, WorkerPool::Sizing::by_work);
  EXPECT_EQ(pool.merited(0ns), 1U);
  EXPECT_GT(pool.merited(1ms), 1U);
  EXPECT_LT(pool.merited(1ms), 8U);
  EXPECT_EQ(pool.merited(1h), 8U);
  EXPECT_EQ(WorkerPool("test", 8, always_all).merited(0ns), 8U);
}

TEST(WorkerPool, GivesEachNumberOutOnceAndZeroToTheCaller) {
  WorkerPool pool("test", 5, always_all);
  const auto caller = std::this_thread::get_id();
  for (const std::size_t workers : {5U, 1U, 2U, 5U, 3U}) {
    Counts runs(workers);
    std::atomic<std::size_t> arrived{0};
    pool.run(workers, [&](WorkerId worker) {
      EXPECT_EQ(worker == WorkerId{}, std::this_thread::get_id() == caller);
      meet(arrived, workers);
      ++runs.at(index(worker));
    });
    EXPECT_TRUE(all_are(runs, 1)) << workers;
  }
}

TEST(WorkerPool, NobodyIsInAJobOnceItHasReturned) {
  WorkerPool pool("test", 4, always_all);
  std::atomic<int> open{-1};
  for (int job = 0; job < 3000; ++job) {
    open = job;
    pool.run(4, [&, job](WorkerId /*worker*/) {
      if (job % 32 == 0) std::this_thread::yield();
      EXPECT_EQ(open, job);
    });
    open = -1;
  }
}

TEST(WorkerPool, HelpersDoNotInheritThePinOfTheThreadThatStartsThem) {
  const std::size_t cpus = os::CpuSet::of_this_thread().size();
  WorkerPool pool("test", 2, always_all);
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(static_cast<unsigned>(::sched_getcpu()), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
    std::atomic<std::size_t> arrived{0};
    pool.run(2, [&](WorkerId worker) {
      meet(arrived, 2);
      EXPECT_EQ(os::CpuSet::of_this_thread().size(), worker == WorkerId{} ? 1 : cpus);
    });
  }).join();
}

class Queues : public testing::Test {
 protected:
  static void fill(WorkQueue& queue, Word count) {
    for (Word task = 0; task < count; ++task) queue.push(task);
  }

  const numa::Topology topology = numa::simulated_ring(2);
  WorkQueues queues{topology, 2};
  Gang gang{"test", topology, 4, always_all};
};

TEST_F(Queues, AStackGrowsAndKeepsItsTasksWhileNobodyIsIdle) {
  queues.begin();
  WorkQueue& queue = *queues.join(WorkerId{0});
  fill(queue, 5000);
  queue.share();
  for (Word task = 5000; task-- > 0;) ASSERT_EQ(queue.pop(), task);
  EXPECT_TRUE(queue.empty());
}

TEST_F(Queues, NobodyJoinsAJobThatHasEnded) {
  queues.begin();
  EXPECT_FALSE(queues.find_work(*queues.join(WorkerId{0})));
  EXPECT_EQ(queues.join(WorkerId{1}), nullptr);
}

TEST_F(Queues, AnIdleWorkerGetsTheOldestHalfOrOfAFewTasksEveryOther) {
  for (const Word tasks : {1000U, 10U}) {
    queues.begin();
    WorkQueue& owner = *queues.join(WorkerId{0});
    WorkQueue& thief = *queues.join(WorkerId{1});
    fill(owner, tasks);
    std::jthread stealing([&] { EXPECT_TRUE(queues.find_work(thief)); });
    for (; owner.size() == tasks; std::this_thread::yield()) owner.share();
    stealing.join();
    ASSERT_EQ(thief.size(), tasks / 2);
    EXPECT_EQ(thief.pop(), tasks == 10 ? 9U : 499U);
    EXPECT_EQ(owner.pop(), tasks == 10 ? 8U : 999U);
    owner.reset();
    thief.reset();
  }
}

TEST_F(Queues, ADrainThatIsCalledOffLosesNoTask) {
  queues.begin();
  WorkQueue& queue = *queues.join(WorkerId{0});
  fill(queue, 1000);
  Counts runs(1000);
  const auto run = [&](Word task) { ++runs[task]; };
  const auto prefetch = [](Word /*task*/) {};
  queue.drain(prefetch, run, [] { return false; });
  EXPECT_FALSE(queue.empty());
  queue.drain(prefetch, run, queue.sharing());
  EXPECT_TRUE(all_are(runs, 1));
}

TEST_F(Queues, EveryTaskOfATreeRunsOnceBeforeAnyWorkerLeaves) {
  for (std::size_t round = 0; round < 120; ++round) {
    const std::size_t workers = 1 + round % 4;
    const std::size_t fan_out = 1 + round % 7;
    Counts runs(1 + round * round);
    std::atomic<std::size_t> arrived{0};
    gang.trace(workers, [&](auto shared, WorkerId worker, WorkQueue& queue) {
      EXPECT_EQ(shared.value, workers > 1);
      if (round % 3 == 0) meet(arrived, workers);
      if (worker == WorkerId{}) queue.push(0);
      const auto run = [&](Word task) {
        ++runs[task];
        const Word end = std::min((task + 1) * fan_out + 1, runs.size());
        for (Word child = task * fan_out + 1; child < end; ++child) queue.push(child);
      };
      do {
        queue.drain([](Word /*task*/) {}, run, queue.sharing());
      } while (gang.find_work(queue));
      EXPECT_TRUE(all_are(runs, 1)) << "round " << round;
    });
  }
}

TEST_F(Queues, ForEachVisitsEachItemOnce) {
  for (const std::size_t size : {0U, 1U, 3U, 50'000U}) {
    Counts items(size);
    gang.for_each(4, items, [](std::atomic<int>& item) { ++item; });
    EXPECT_TRUE(all_are(items, 1)) << size;
  }
}

TEST(NodeTasks, AWorkerTakesItsOwnNodesFirstAndThenTheNearest) {
  const numa::Topology ring = numa::simulated_ring(4);
  NodeTasks<int> tasks(ring);
  for (int task = 0; task < 8; ++task) tasks.add(static_cast<numa::Node>(task / 2), task);
  std::vector<int> order;
  while (const int* task = tasks.claim(numa::Node{1})) order.push_back(*task);
  EXPECT_EQ(order, (std::vector{2, 3, 4, 5, 0, 1, 6, 7}));
}

}  // namespace
}  // namespace tessera::runtime
