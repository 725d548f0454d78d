// Stopping threads, or having each do something. tests/models/safepoints.pml models this.
//
// Everything turns on each thread's `flags` word, which both sides change only by sequentially
// consistent read-modify-write, so no fence is needed. The polling page is only a way
// to make a running thread look at that word, and a signal is the way for one that is waiting in
// the kernel, or that is to be preempted.
#pragma once

#include <mutex>
#include <optional>
#include <ranges>

#include "os/core_sharing.hpp"
#include "os/function_ref.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "os/thread.hpp"
#include "runtime/events/events.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/threads/safepoints/preemptor.hpp"
#include "runtime/threads/safepoints/sleepers.hpp"
#include "runtime/threads/safepoints/watchdog.hpp"
#include "tessera/options.hpp"

namespace tessera::os {
class InLibrary;
class InterruptedWait;
}  // namespace tessera::os

namespace tessera::runtime {

class Safepoints {
 public:
  static constexpr std::size_t max_threads = barriers::poll_distance / os::page_bytes;

  /// The right to stop or handshake threads. Operations queue for it in order, and a thread must
  /// be safe while it waits.
  using Turn = std::unique_lock<os::FairLock>;
  using Handshake = os::FunctionRef<void(MutatorThread&)>;

  Safepoints(HeapOwner* owner, Events& events, const barriers::BarrierMasks& masks,
             const Options& options, const numa::Topology& topology = numa::Topology::uniform());
  Safepoints(const Safepoints&) = delete;
  Safepoints& operator=(const Safepoints&) = delete;
  ~Safepoints();

  // For a thread, about itself.

  /// Returns a record that is safe. Throws std::system_error.
  MutatorThread& attach();
  void detach(MutatorThread& thread);

  /// Says that the thread polls its page. Until one does, pages are never armed.
  void use_polling_pages(MutatorThread& thread);

  void become_safe(MutatorThread& thread);
  void become_running(MutatorThread& thread);

  /// Does whatever has been asked of a running thread, unless it is in a NoMove scope.
  void serve(MutatorThread& thread) {
    if (thread.is_wanted() && thread.no_move.depth == 0) serve_requests(thread);
  }
  void serve_trap(MutatorThread& thread);

  /// In signal context. Has a running thread be safe for the rest of its wait, if it can be.
  void serve_wait(MutatorThread& thread, os::InterruptedWait& wait);
  /// In signal context. Has a running thread answer a request at the instruction where it is, if
  /// that is known to be safe, and returns whether it did. If not, it sets the thread's tripwire.
  bool serve_computation(MutatorThread& thread, const ucontext_t& context);
  /// In a barrier's slow path, which `inside` marks. Answers any request, and lifts the tripwire.
  void serve_tripwire(MutatorThread& thread, const os::InLibrary& inside);

  // For the holder of the turn.

  [[nodiscard]] Turn take_turn() { return Turn(turns_); }

  /// Returns when every thread is safe, and keeps them so until `resume_all`.
  void stop_all(const Turn& turn);

  /// Whether every thread answers within `time`, so that a pause would not have to wait for one.
  [[nodiscard]] bool call_roll(const Turn& turn, os::Duration time);

  /// After `stop_all`, which began at `since`: the last thread that it had to wait for, if any.
  [[nodiscard]] std::optional<os::ThreadName> last_to_stop(os::Instant since) const;

  /// Returns the moment from which the last thread could run.
  os::Instant resume_all(const Turn& turn);

  /// Has `operation` run once for each thread: by that thread at its next poll, or by
  /// the caller while the thread is safe. No thread waits for another.
  void handshake_all(const Turn& turn, Handshake operation);

  /// In a pause: has `operation` run for each thread before that next touches the heap. After the
  /// pause, `await_handshake` does it for those that stay safe, and returns when all are done.
  void post_handshake(const Turn& turn, Handshake operation);
  void await_handshake(const Turn& turn);

  /// Changes every thread's barriers, in a pause.
  void set_masks(const barriers::BarrierMasks& masks);

  /// Changes them by handshake.
  void set_masks(const Turn& turn, const barriers::BarrierMasks& masks);

  /// How long a stopped thread spins before it sleeps. Only before any has attached.
  void set_spin(os::Duration spin) { spin_ = spin; }

  /// Every record, attached or not.
  [[nodiscard]] std::span<MutatorThread* const> threads() const { return threads_; }
  /// Whether `test` holds for one of them. Any thread may call it, at any time.
  [[nodiscard]] bool any_record(os::FunctionRef<bool(const MutatorThread&)> test) const;

  [[nodiscard]] std::size_t attached() const { return attached_; }

  /// Those of all the records that there can be.
  [[nodiscard]] os::Range polling_pages() const {
    return memory_.range().part(barriers::poll_distance, barriers::poll_distance);
  }

  [[nodiscard]] Breakpoint<Sleepers::Point>& breakpoint() { return sleepers_.breakpoint; }

 private:
  MutatorThread& create_record();
  [[nodiscard]] os::Range pages_in_use() const {
    return polling_pages().part(0, threads_.size() * os::page_bytes);
  }
  void publish_safe(MutatorThread& thread);
  void await_release(MutatorThread& thread);
  void preempt(MutatorThread& thread);
  void serve_requests(MutatorThread& thread);
  void serve_handshake(MutatorThread& thread);

  void request(MutatorThread::Flag flag);
  void end_request(MutatorThread& thread, MutatorThread::Flag flag);
  void release_sleepers();
  void arm();
  void disarm();
  template <class Condition>
  void await_arrival(Condition ready);

  HeapOwner* owner_;
  Events& events_;
  const numa::Topology& topology_;
  bool stress_;
  bool scans_stacks_;
  bool loads_plainly_;
  Watchdog watchdog_;
  Sleepers sleepers_;
  Preemptor preemptor_;
  os::Duration spin_ = os::Notifier::default_spin;
  const std::size_t cpus_ = os::CpuSet::of_this_thread().size();
  os::LastCpu requester_;
  std::atomic<bool> is_crowded_{false};  ///< The last request found a running thread for each CPU.
  const bool notes_arrivals_ = events_.wants_detail();
  os::Mapping memory_;  ///< The records, a page each, and then their polling pages.

  os::FairLock turns_;
  os::Vector<MutatorThread*> threads_;  ///< In address order. Changed only with the turn.
  barriers::BarrierMasks masks_;
  std::optional<Handshake> handshake_;
  bool armed_ = false;
  bool must_arm_ = false;  ///< The current request needs pages that the kernel has not yet armed.
  std::atomic<bool> pages_polled_{false};

  os::Notifier arrived_;
  os::Notifier released_;

  std::atomic<std::size_t> records_{0};  ///< The size of `threads_`.

  std::mutex spare_mutex_;
  os::Vector<MutatorThread*> spare_;
  std::atomic<std::size_t> attached_{0};
};

/// Has a thread of the heap's own run in the heap for a while. Throws std::system_error.
class OwnThread {
 public:
  explicit OwnThread(Safepoints& safepoints)
      : thread(safepoints.attach()), safepoints_(safepoints) {
    thread.delays.count_in(nullptr);
    safepoints_.become_running(thread);
  }
  OwnThread(const OwnThread&) = delete;
  OwnThread& operator=(const OwnThread&) = delete;
  ~OwnThread() {
    safepoints_.become_safe(thread);
    safepoints_.detach(thread);
  }

  MutatorThread& thread;

 private:
  Safepoints& safepoints_;
};

/// Makes a running thread safe for a while.
class SafeScope {
 public:
  SafeScope(Safepoints& safepoints, MutatorThread& thread)
      : safepoints_(safepoints), thread_(thread) {
    safepoints_.become_safe(thread_);
  }
  SafeScope(const SafeScope&) = delete;
  SafeScope& operator=(const SafeScope&) = delete;
  ~SafeScope() { safepoints_.become_running(thread_); }

 private:
  Safepoints& safepoints_;
  MutatorThread& thread_;
};

}  // namespace tessera::runtime
