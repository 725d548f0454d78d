#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "runtime/trace/references/weak_table.hpp"

namespace tessera::runtime {

struct CleanupJob {
  abi::Cleanup* cleanup;
  WeakEntry* finalizer;  ///< Null for a cleanup that does not enter the heap.
};

/// Cleanups that are due, in order, and the means to wait for them while they are getting done.
class CleanupQueue {
 public:
  void add(std::span<const CleanupJob> jobs);
  /// Whoever takes a job calls `finish` after it, or `put_back`.
  std::optional<CleanupJob> take();
  void finish();
  void put_back(CleanupJob job);
  /// Counts a cleanup that was run without being queued.
  void note_progress() { ++unqueued_; }

  [[nodiscard]] std::size_t queued() const { return queued_; }
  [[nodiscard]] std::size_t running() const { return running_; }
  /// Rises whenever a cleanup ends.
  [[nodiscard]] std::uint64_t progress() const { return finished_ + unqueued_; }
  [[nodiscard]] std::uint64_t added() const { return added_; }
  [[nodiscard]] std::uint64_t finished() const { return finished_; }
  /// Queued or running.
  [[nodiscard]] std::size_t pending() const {
    const std::uint64_t done = finished_;
    return added_ - done;
  }

  /// Returns what `finished` will be when `count` more jobs have run than earlier callers wait for.
  std::uint64_t claim_turn(std::size_t count);
  /// Waits for `ready()`, and returns true, unless no cleanup has ended for `timeout`. A cleanup
  /// that is blocked may be waiting for the caller, so every wait has such an end. The time runs
  /// on from earlier waits, so a queue that is known to be stuck is not waited for again.
  bool await(os::FunctionRef<bool()> ready, os::Duration timeout);

  /// Between these, the heap itself may be what blocks a cleanup, so no timeout runs.
  void stop_clock();
  void start_clock();

  os::Notifier progressed;  ///< Notified now and then as jobs end, and when the last does.

 private:
  os::Duration time_without_progress();

  std::mutex mutex_;
  os::Deque<CleanupJob> jobs_;
  std::atomic<std::size_t> queued_{0};
  std::atomic<std::size_t> running_{0};
  std::uint64_t claimed_ = 0;
  std::atomic<std::uint64_t> added_{0};
  std::atomic<std::uint64_t> finished_{0};
  std::atomic<std::uint64_t> unqueued_{0};
  // What a waiting thread last saw of the progress, and when that changed.
  std::optional<std::uint64_t> seen_;
  os::Instant seen_at_;
  std::optional<os::Instant> clock_stopped_at_;
};

}  // namespace tessera::runtime
