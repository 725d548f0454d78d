// Work stealing and termination for jobs whose tasks make more tasks.
//
// A worker pushes and pops on a private stack, with no atomic operation. When another is idle it
// moves the oldest part of that stack, which in a depth-first trace is the biggest, to a shared
// queue that anyone can steal from. A worker goes idle only with both empty, and a thief becomes
// active before it steals, so when no worker is active no task exists.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "numa/topology.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

class WorkQueues;

class alignas(os::cache_line_bytes) WorkQueue {
 public:
  [[gnu::always_inline]] void push(Word task) {
    if (top_ == end_) [[unlikely]] {
      make_room();
    }
    *top_++ = task;
  }

  [[nodiscard]] bool empty() const { return top_ == bottom_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(top_ - bottom_); }
  Word pop() { return *--top_; }

  [[nodiscard]] numa::Node node() const { return node_; }

  /// Offers work to idle workers, if there are any.
  void share();

  /// Runs tasks until none is left, or `go_on()`, which is asked now and then, returns false.
  /// Each task waits in a short line between `prefetch(task)` and `run(task)`, so that several
  /// cache misses are in flight at once.
  template <class Prefetch, class Run, class GoOn>
  [[gnu::always_inline]] void drain(Prefetch prefetch, Run run, GoOn go_on) {
    std::array<Word, line_length> line;
    for (std::size_t entered = 0, served = 0;;) {
      for (; entered - served < line_length && !empty(); ++entered) {
        prefetch(line[entered % line_length] = pop());
      }
      if (served == entered) return;
      run(line[served++ % line_length]);
      if (served % tasks_between_checks == 0) [[unlikely]] {
        share();
        if (go_on()) continue;
        while (served != entered) push(line[served++ % line_length]);
        return;
      }
    }
  }

  template <class Prefetch, class Run>
  [[gnu::always_inline]] void drain(Prefetch prefetch, Run run) {
    drain(prefetch, run, [] { return true; });
  }

  void clear() { top_ = bottom_; }

 private:
  friend WorkQueues;

  static constexpr std::size_t line_length = 8;
  static constexpr std::size_t tasks_between_checks = 128;

  void make_room();
  bool steal_from(WorkQueue& victim);

  Word* top_ = nullptr;
  Word* end_ = nullptr;
  Word* bottom_ = nullptr;
  os::Vector<Word> stack_;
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
