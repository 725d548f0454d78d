#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "numa/topology.hpp"
#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"

namespace tessera::runtime {

/// Says whether a thread should carry on with its work. It is asked every few microseconds.
using GoOn = os::FunctionRef<bool()>;

/// Whether a thread that finds no task waits for others to make some.
enum class WhenIdle : bool { leave, wait };

/// The tasks of a job that any thread may join, and leave at short notice. It is finished when
/// there is no task and nobody is working on one. A thread takes its own node's first, and then
/// the nearest.
template <class Task>
class SharedWork {
 public:
  explicit SharedWork(os::Notifier& changed,
                      const numa::Topology& topology = numa::Topology::uniform())
      : changed_(changed), topology_(topology), lists_(topology) {}

  /// Nobody sleeps unless there was no task, so only the first wakes anyone.
  void add(numa::Node node, Task task) {
    if (push(node, std::move(task)) == 0) changed_.notify_all();
  }

  /// For a thread inside `work`. It wakes one other and not all, which is enough because it does
  /// the task itself, or wakes them all when it leaves.
  void offer(numa::Node node, Task task) {
    push(node, std::move(task));
    changed_.notify_one();
  }

  /// Calls `run(Task&)` on tasks while `go_on()`. That adds back whatever it leaves undone.
  /// A thread that waits notices a change of `go_on()` when the notifier is woken.
  template <class Run>
  void work(GoOn go_on, WhenIdle when_idle, Run&& run) {
    bool has_run = false;
    while (go_on()) {
      if (std::optional<Task> task = take()) {
        has_run = true;
        run(*task);
        if (--unfinished_ == 0) changed_.notify_all();
      } else if (when_idle == WhenIdle::leave || is_finished()) {
        break;
      } else {
        changed_.await([&] { return has_tasks() || is_finished() || !go_on(); });
      }
    }
    if (has_run && has_tasks()) changed_.notify_all();
  }

  [[nodiscard]] bool has_tasks() const { return waiting_tasks_ != 0; }
  [[nodiscard]] bool is_finished() const { return unfinished_ == 0; }

  /// Only while nobody works.
  void clear() {
    for (List& list : lists_) {
      const std::scoped_lock lock(list.mutex);
      list.tasks.clear();
      list.is_empty = true;
    }
    unfinished_ = waiting_tasks_ = 0;
  }

 private:
  struct alignas(os::cache_line_bytes) List {
    std::mutex mutex;
    os::Vector<Task> tasks;
    /// Keeps threads away from the lock. Relaxed: it is written before `waiting_tasks_` rises, and
    /// read after that.
    std::atomic<bool> is_empty{true};
  };

  /// Returns how many were waiting before.
  std::size_t push(numa::Node node, Task task) {
    List& list = lists_[node];
    const std::scoped_lock lock(list.mutex);
    list.tasks.push_back(std::move(task));
    list.is_empty.store(false, std::memory_order_relaxed);
    ++unfinished_;
    return waiting_tasks_++;
  }

  std::optional<Task> take() {
    // A task may arrive on a list that has been passed, while the one that was counted goes.
    while (has_tasks()) {
      for (const numa::Node node : topology_.by_distance(topology_.current())) {
        List& list = lists_[node];
        if (list.is_empty.load(std::memory_order_relaxed)) continue;
        const std::scoped_lock lock(list.mutex);
        if (list.tasks.empty()) continue;
        std::optional<Task> task(std::move(list.tasks.back()));
        list.tasks.pop_back();
        --waiting_tasks_;
        list.is_empty.store(list.tasks.empty(), std::memory_order_relaxed);
        return task;
      }
    }
    return std::nullopt;
  }

  os::Notifier& changed_;
  const numa::Topology& topology_;
  numa::PerNode<List> lists_;
  std::atomic<std::size_t> waiting_tasks_{0};
  std::atomic<std::size_t> unfinished_{0};
};

}  // namespace tessera::runtime
