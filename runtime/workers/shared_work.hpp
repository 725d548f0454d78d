#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"

namespace tessera::runtime {

/// Says whether a thread should carry on with its work. It is asked every few microseconds.
using GoOn = os::FunctionRef<bool()>;

/// Whether a thread that finds no task waits for others to make some.
enum class Patience : bool { leaves, waits };

/// The tasks of a job that any thread may join, and leave at short notice. It is finished when
/// there is no task and nobody is working on one.
template <class Task>
class SharedWork {
 public:
  explicit SharedWork(os::Notifier& changed) : changed_(changed) {}

  void add(Task task) {
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
      ++unfinished_;
      ++waiting_tasks_;
    }
    changed_.notify_all();
  }

  /// Calls `run(Task&)` on tasks while `go_on()`. That adds back whatever it leaves undone.
  /// A thread that waits notices a change of `go_on()` when the notifier is woken.
  template <class Run>
  void work(GoOn go_on, Patience patience, Run&& run) {
    while (go_on()) {
      if (std::optional<Task> task = take()) {
        run(*task);
        if (--unfinished_ == 0) changed_.notify_all();
      } else if (patience == Patience::leaves || is_finished()) {
        return;
      } else {
        changed_.await([&] { return has_tasks() || is_finished() || !go_on(); });
      }
    }
  }

  [[nodiscard]] bool has_tasks() const { return waiting_tasks_ != 0; }
  [[nodiscard]] bool is_finished() const { return unfinished_ == 0; }

  /// Only while nobody works.
  void clear() {
    const std::scoped_lock lock(mutex_);
    tasks_.clear();
    unfinished_ = waiting_tasks_ = 0;
  }

 private:
  std::optional<Task> take() {
    const std::scoped_lock lock(mutex_);
    if (tasks_.empty()) return std::nullopt;
    std::optional<Task> task(std::move(tasks_.back()));
    tasks_.pop_back();
    --waiting_tasks_;
    return task;
  }

  os::Notifier& changed_;
  std::mutex mutex_;
  os::Vector<Task> tasks_;
  std::atomic<std::size_t> waiting_tasks_{0};
  std::atomic<std::size_t> unfinished_{0};
};

}  // namespace tessera::runtime
