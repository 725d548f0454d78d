#pragma once

#include <cstring>
#include <mutex>
#include <optional>
#include <span>

#include "os/thread.hpp"
#include "runtime/trace/references/cleanup_queue.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// Copies what a cleanup wants of its object, which must still be intact.
inline void save_remains(const abi::Cleanup& cleanup, Address object) {
  if (cleanup.remains.empty()) return;
  std::memcpy(cleanup.remains.data(), memory_at(object + word_bytes), cleanup.remains.size());
}

/// Runs the cleanups that collections have found to be due, outside pauses. Finalizers have one
/// thread, and *disposals*, which are phantoms and destructors, another, so that a finalizer that
/// blocks holds up only finalizers. Each starts when it is first needed. With finalizers=manual
/// there is neither, and the program lends its own.
class Cleaner {
 public:
  /// What the cleaner needs of the heap as a whole.
  class Host {
   public:
    /// Has this thread run in the heap, ends the job's entry, and calls `run` with its object.
    /// Returns false if the kernel would not let the thread attach.
    virtual bool enter_for(const CleanupJob& finalizer,
                           os::FunctionRef<void(barriers::ThreadBlock&, Word)> run) = 0;
    virtual void collect_thoroughly() = 0;
    /// Stops the collector, and calls `run_all`.
    virtual void wind_up() = 0;
    virtual void destroy() = 0;

   protected:
    ~Host() = default;
  };

  /// Queues the jobs of one chunk, which are all of one kind, together.
  class Batch {
   public:
    explicit Batch(Cleaner& cleaner) : cleaner_(cleaner) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() {
      if (count_ == 0) return;
      Lane& lane = jobs_.front().finalizer != nullptr ? cleaner_.finalizers_ : cleaner_.disposals_;
      lane.queue.add(std::span(jobs_).first(count_));
      cleaner_.arrived_.notify_all();
    }

    void add(CleanupJob job) { jobs_[count_++] = job; }

   private:
    Cleaner& cleaner_;
    std::size_t count_ = 0;
    std::array<CleanupJob, WeakChunk::capacity> jobs_;
  };

  Cleaner(Host& host, Finalizers where) : host_(host), where_(where) {}

  /// Before a cleanup is registered. Throws std::system_error.
  void prepare(abi::Timing timing);
  /// Whether the calling thread is inside a cleanup of any heap's.
  [[nodiscard]] static bool is_in_cleanup();

  /// Queued or running.
  [[nodiscard]] std::size_t pending() const {
    return finalizers_.queue.pending() + disposals_.queue.pending();
  }
  /// Those, and the ones whose objects have yet to die.
  [[nodiscard]] std::size_t outstanding() const {
    const std::uint64_t done = finalizers_.queue.finished() + disposals_.queue.finished();
    return registered_ - done;
  }
  [[nodiscard]] std::uint64_t finalizers_queued() const { return finalizers_.queue.added(); }
  /// Whether a queue is so long that threads should not add cleanups faster than they are run.
  [[nodiscard]] bool has_backlog() const;

  // For a thread that is safe. The waits end early if a cleanup is blocked, and return at once
  // inside a cleanup, with finalizers=manual, or when the heap is ending.

  /// Runs what is due, after waiting until `deadline` for there to be any. Returns how many.
  std::size_t run_due(os::Instant deadline);
  /// Waits until `count` more have run, or the backlog has gone.
  void await_backlog(std::size_t count);
  /// Waits for all that are due now, and returns whether they have run.
  bool await_due();
  /// The same for the finalizers, and with a longer timeout.
  bool await_finalizers();
  /// Around a time in which a finalizer that needs a collection must wait for it.
  void excuse_finalizers() { finalizers_.queue.stop_clock(); }
  void expect_finalizers() { finalizers_.queue.start_clock(); }

  // For the end of the heap, which waits for as long as cleanups are making progress.

  /// Winds the host up once no cleanup is running. If one is blocked it
  /// returns false, and a thread of the cleaner's destroys the host when that has ended.
  bool close();
  /// For a heap that other threads may go on using: runs the cleanups of what they cannot reach.
  void salvage();
  /// With the collector stopped: drops every finalizer, and runs every disposal.
  /// `locate` says where the object of a reference can be read.
  void run_all(WeakTable& table, os::FunctionRef<Address(Word)> locate);

 private:
  struct Lane {
    CleanupQueue queue;
    std::atomic<bool> has_thread{false};
    std::atomic<bool> is_closed{false};
    std::optional<os::Thread> thread;
  };

  void start(Lane& lane, const char* name, void (Cleaner::*serve)());
  bool run_one(Lane& lane);
  void serve_finalizers();
  void serve_disposals();
  void dispose_of_garbage();
  bool await(Lane& lane, os::FunctionRef<bool()> ready, os::Duration timeout);
  bool await_at_end(Lane& lane, os::FunctionRef<bool()> ready);
  bool finish_finalizers();

  Host& host_;
  const Finalizers where_;
  std::atomic<std::uint64_t> registered_{0};
  os::Notifier arrived_;  ///< In either lane.
  std::mutex mutex_;      ///< For starting threads, and for the hand-over of the host.

  std::atomic<bool> is_salvaging_{false};
  std::atomic<bool> is_wound_up_{false};
  bool is_abandoned_ = false;
  Lane finalizers_;
  Lane disposals_;
};

}  // namespace tessera::runtime
