#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include "numa/topology.hpp"
#include "os/metadata.hpp"

namespace tessera::runtime {

/// Calls `visit(std::span<T>)` with `items` in parts of at most `size`.
template <class T, class Visit>
void for_each_part(std::span<T> items, std::size_t size, Visit&& visit) {
  for (std::size_t at = 0; at < items.size(); at += size)
    visit(items.subspan(at, std::min(size, items.size() - at)));
}

/// Tasks that are listed before a parallel job and then each claimed by exactly one worker.
template <class Task>
class TaskList {
 public:
  void add(Task task) { tasks_.push_back(std::move(task)); }

  void clear() {
    tasks_.clear();
    next_ = 0;
  }

  /// For tasks that are spans: adds `items` in parts of at most `size`.
  void add_parts(Task items, std::size_t size) {
    for_each_part(items, size, [&](Task part) { add(part); });
  }

  /// Returns null when all are taken.
  Task* claim() {
    // The job's start published the tasks; the counter only has to be atomic.
    if (next_.load(std::memory_order_relaxed) >= tasks_.size()) return nullptr;
    const std::size_t taken = next_.fetch_add(1, std::memory_order_relaxed);
    return taken < tasks_.size() ? &tasks_[taken] : nullptr;
  }

  [[nodiscard]] std::size_t size() const { return tasks_.size(); }
  [[nodiscard]] bool is_claimed() const { return next_ >= tasks_.size(); }

 private:
  os::Vector<Task> tasks_;
  alignas(os::cache_line_bytes) std::atomic<std::size_t> next_{0};
};

/// Tasks that belong to a node. A worker takes its own node's first, then the nearest.
template <class Task>
class NodeTasks {
 public:
  explicit NodeTasks(const numa::Topology& topology) : topology_(topology), lists_(topology) {}

  void add(numa::Node node, Task task) { lists_[node].add(std::move(task)); }

  Task* claim(numa::Node from, numa::Reach reach = numa::Reach::any_node) {
    for (const numa::Node node : topology_.within(reach, from)) {
      if (Task* task = lists_[node].claim()) return task;
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t size() const {
    std::size_t total = 0;
    for (const TaskList<Task>& list : lists_) total += list.size();
    return total;
  }
  [[nodiscard]] const numa::Topology& topology() const { return topology_; }

 private:
  const numa::Topology& topology_;
  numa::PerNode<TaskList<Task>> lists_;
};

}  // namespace tessera::runtime
