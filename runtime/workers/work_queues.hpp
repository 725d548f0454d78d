// Work stealing and termination for jobs whose tasks make more tasks.
//
// A worker pushes and pops on a private stack, with no atomic operation. Tasks change hands in
// batches, through an inbox on each node: those that are for another node's objects, and half
// of a stack when some worker is idle. A worker takes its own node's batches first, and then,
// nearest first, those for which another node has no idle worker.
//
// One counter holds the number of active workers and waiting batches. A worker goes idle only with
// no task of its own, and an idle one that takes a batch inherits its count, so at zero no task
// exists. A job runs to its end: one that must stop midway uses SharedWork.
#pragma once

#include <atomic>
#include <mutex>

#include "numa/topology.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "runtime/workers/task_router.hpp"
#include "runtime/workers/task_stack.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

class WorkQueues;

class alignas(os::cache_line_bytes) WorkQueue : public TaskStack {
 public:
  explicit WorkQueue(WorkQueues& group);
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  [[nodiscard]] numa::Node node() const { return router.node(); }

  /// Offers work to idle workers, and returns whether there were any.
  bool share();
  /// What to give `drain` in a job that runs to its end.
  auto sharing() {
    return [this] {
      check_in();
      return true;
    };
  }

  TaskRouter router;

 private:
  friend WorkQueues;

  void check_in();

  WorkQueues& group_;
  unsigned checks_between_offers_ = 1;
  unsigned checks_since_offer_ = 0;
};

class WorkQueues final : Exchange {
 public:
  WorkQueues(const numa::Topology& topology, std::size_t workers);

  /// Starts a job, with worker zero active.
  void begin() { unfinished_ = 1; }

  /// Returns the worker's queue, or null if the job has ended already.
  WorkQueue* join(WorkerId worker);

  // For a worker whose private stack is empty. Each returns whether it has some tasks again.
  /// Looks only at its outboxes and its node's inbox, and does not wait.
  bool find_near_work(WorkQueue& own) { return find_while_active(own, numa::Reach::own_node); }
  /// Waits, if need be, until the job has ended.
  bool find_work(WorkQueue& own);

 private:
  friend WorkQueue;

  struct alignas(os::cache_line_bytes) Inbox {
    std::mutex mutex;
    os::Vector<Batch> batches;
    // Busy workers read these often, so they are apart from the lock.
    alignas(os::cache_line_bytes) std::atomic<std::size_t> waiting{0};  ///< Batches.
    std::atomic<std::size_t> idle{0};                                   ///< Workers.
    os::Notifier changed;
  };

  /// Set in `unfinished_` by whoever finds it zero, so that nobody joins afterwards.
  static constexpr std::size_t ended = std::size_t{1} << 63;

  void post(numa::Node node, Batch batch) override;
  [[nodiscard]] bool is_hungry(numa::Node node) const override {
    return inboxes_[node].idle > inboxes_[node].waiting;
  }
  /// Wakes the nearest other node's idle worker, if `node` has more batches than idle workers.
  void call_for_help(numa::Node node);
  [[nodiscard]] bool any_is_hungry() const;
  [[nodiscard]] bool has_batch_for(numa::Node node, numa::Node taker) const;
  bool take(WorkQueue& own, numa::Reach reach);
  bool find_while_active(WorkQueue& own, numa::Reach reach);

  const numa::Topology& topology_;
  os::Deque<WorkQueue> queues_;
  numa::PerNode<Inbox> inboxes_;
  alignas(os::cache_line_bytes) std::atomic<std::size_t> unfinished_{ended};
};

}  // namespace tessera::runtime
