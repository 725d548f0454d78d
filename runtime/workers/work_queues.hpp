// Work stealing and termination for jobs whose tasks make more tasks.
//
// A worker pushes and pops on a private stack, with no atomic operation. When another is idle it
// moves the oldest part of that stack to a shared queue that anyone can steal from. A worker goes
// idle only with both empty, and a thief becomes active before it steals, so when no worker is
// active no task exists. A job runs to its end: one that must stop midway uses SharedWork.
#pragma once

#include <atomic>
#include <mutex>

#include "numa/topology.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"
#include "runtime/workers/task_stack.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

class WorkQueues;

class alignas(os::cache_line_bytes) WorkQueue : public TaskStack {
 public:
  [[nodiscard]] numa::Node node() const { return node_; }

  /// Offers work to idle workers, if there are any.
  void share();
  /// What to give `drain` in a job that runs to its end.
  auto sharing() {
    return [this] {
      share();
      return true;
    };
  }

 private:
  friend WorkQueues;

  bool steal_from(WorkQueue& victim);

  WorkQueues* group_ = nullptr;

  alignas(os::cache_line_bytes) std::mutex mutex_;
  os::Vector<Word> shared_;
  std::atomic<bool> offers_{false};
  std::atomic<numa::Node> node_{};
};

class WorkQueues {
 public:
  WorkQueues(const numa::Topology& topology, std::size_t workers);

  /// Starts a job, with worker zero active.
  void begin(std::size_t workers);

  /// Returns the worker's queue, or null if the job has ended already.
  WorkQueue* join(WorkerId worker);

  /// For a worker whose private stack is empty: waits until it has stolen some tasks, and returns
  /// true, or until the job has ended.
  bool find_work(WorkQueue& own);

 private:
  friend WorkQueue;

  bool try_activate();
  bool try_steal(WorkQueue& own);
  [[nodiscard]] bool any_offer() const;

  const numa::Topology& topology_;
  os::Vector<WorkQueue> queues_;
  std::size_t workers_ = 0;
  alignas(os::cache_line_bytes) std::atomic<std::size_t> active_{0};
  std::atomic<std::size_t> idle_{0};
  os::Notifier changed_;
};

}  // namespace tessera::runtime
