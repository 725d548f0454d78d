#pragma once

#include <type_traits>

#include "runtime/workers/task_list.hpp"
#include "runtime/workers/work_queues.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

/// A pool of workers with their queues, and the shapes that parallel jobs take.
class Gang : public WorkerPool {
 public:
  Gang(const char* name, const numa::Topology& topology, std::size_t limit, Sizing sizing)
      : WorkerPool(name, limit, sizing, topology), queues_(topology, limit) {}

  /// For measuring how tracing scales: has a lone worker run the code that several do.
  void share_when_alone() { always_shares_ = true; }

  /// Calls `work(shared, WorkerId, WorkQueue&)` on each worker that turns up. It ends by calling
  /// `find_work` until that fails. `shared` is std::false_type when only one worker runs, so that
  /// the job can do without atomic operations.
  template <class Work>
  void trace(std::size_t workers, Work&& work) {
    queues_.begin();
    if (workers == 1 && !always_shares_) {
      return run(1, [&](WorkerId only) { work(std::false_type(), only, *queues_.join(only)); });
    }
    run(workers, [&](WorkerId worker) {
      if (WorkQueue* queue = queues_.join(worker)) work(std::true_type(), worker, *queue);
    });
  }

  bool find_near_work(WorkQueue& queue) { return queues_.find_near_work(queue); }
  bool find_work(WorkQueue& queue) { return queues_.find_work(queue); }

  /// Calls `work(item)` once for each item.
  template <class Items, class Work>
  void for_each(std::size_t workers, Items& items, Work&& work) {
    std::atomic<std::size_t> next{0};
    run(std::min(workers, items.size()), [&](WorkerId /*worker*/) {
      for (std::size_t taken = next++; taken < items.size(); taken = next++) work(items[taken]);
    });
  }

  /// The same, with each worker starting on its own node's.
  template <class Task, class Work>
  void for_each(std::size_t workers, NodeTasks<Task>& tasks, Work&& work) {
    run(std::min(workers, tasks.size()), [&](WorkerId /*worker*/) {
      const numa::Node node = tasks.topology().current();
      while (Task* const task = tasks.claim(node)) work(*task);
    });
  }

 private:
  WorkQueues queues_;
  bool always_shares_ = false;
};

/// Roughly how long one worker takes to trace this much. Only for choosing how many to use.
constexpr os::Duration rough_trace_time(std::size_t bytes) {
  return os::Duration(static_cast<os::Duration::rep>(bytes / 2));
}

}  // namespace tessera::runtime
