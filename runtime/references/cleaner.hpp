#pragma once

#include <cstring>
#include <functional>
#include <mutex>
#include <optional>
#include <span>

#include "os/futex.hpp"
#include "os/thread.hpp"
#include "runtime/references/weak_table.hpp"

namespace tessera::runtime {

class Runtime;

/// Copies what a cleanup wants of its object, which must still be intact.
inline void save_remains(const abi::Cleanup& cleanup, Address object) {
  if (cleanup.remains.empty()) return;
  std::memcpy(cleanup.remains.data(), memory_at(object + word_bytes), cleanup.remains.size());
}

/// Runs the cleanups that collections have found to be due, outside pauses: on a thread of its own,
/// which starts when it is first needed, or on whichever the program lends it.
class Cleaner {
 public:
  struct Job {
    abi::Cleanup* cleanup;
    WeakEntry* finalizer;  ///< Null for a cleanup that does not enter the heap.
  };

  /// Queues the jobs of one chunk together.
  class Batch {
   public:
    explicit Batch(Cleaner& cleaner) : cleaner_(cleaner) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() {
      if (count_ != 0) cleaner_.add(std::span(jobs_).first(count_));
    }
    void add(Job job) { jobs_[count_++] = job; }

   private:
    Cleaner& cleaner_;
    std::size_t count_ = 0;
    std::array<Job, 64> jobs_;
  };

  explicit Cleaner(Runtime& runtime) : runtime_(runtime) {}

  /// Before a cleanup is registered. Throws std::system_error.
  void prepare();

  /// Queued or running.
  [[nodiscard]] std::size_t pending() const { return pending_; }

  // For a thread that is safe.
  /// Runs what is due, after waiting until `deadline` for there to be any. Returns how many.
  std::size_t run_due(os::Instant deadline);
  /// Waits for as long as others are getting through the queue.
  void await_idle();

  /// Calls `wind_up`, which ends with `run_all`, once no cleanup is running. If all that takes too
  /// long it returns false, and the cleaner's thread deletes the runtime afterwards.
  bool close(std::function<void()> wind_up);
  /// With the collector stopped: drops every finalizer, and runs every other cleanup.
  void run_all();

 private:
  enum class State : std::uint8_t { open, closing, closed, abandoned };

  void add(std::span<const Job> jobs);
  std::optional<Job> take();
  bool run(Job job);
  void serve();

  Runtime& runtime_;
  std::mutex mutex_;
  os::Deque<Job> jobs_;
  std::atomic<std::size_t> queued_{0};
  std::atomic<std::size_t> pending_{0};
  std::atomic<std::uint64_t> finished_{0};
  os::Notifier added_;
  os::Notifier progressed_;

  std::function<void()> wind_up_;
  std::atomic<State> state_{State::open};
  std::atomic<bool> has_thread_{false};
  std::optional<os::Thread> thread_;
};

}  // namespace tessera::runtime
