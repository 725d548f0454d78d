#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "runtime/collectors/collector.hpp"
#include "runtime/policy/rates.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime {

/// Holds allocation to the pace that a collector sets. A thread that is ahead of it does the
/// collector's work, or failing that sleeps, a short slice at a time.
class Pacer {
 public:
  Pacer(Collector& collector, os::Duration slice)
      : collector_(collector), heap_(collector.parts()), slice_(slice) {}

  struct Pace {
    double seconds_per_byte;
    bool has_room;  ///< The allocation would succeed now.
  };
  /// For a thread about to take between `least` and `wanted` bytes. Delays it while `is_racing()`
  /// at most, and returns how much it may take.
  std::size_t admit(MutatorThread& thread, std::size_t least, std::size_t wanted, Pace pace,
                    GoOn is_racing);

  /// Takes a slice from a running thread, or less if that would go past `end`.
  void take_slice(MutatorThread& thread, os::Instant end = os::Instant::max());
  /// Counts time that a thread has lost to the collector in some other way.
  void charge(os::Duration time) { lost_ += time.count(); }
  /// Ends the sleep of threads that are waiting for a cycle to free memory.
  void release() {
    ++releases_;
    released_.notify_all();
  }

  /// What all threads have worked since the heap started.
  [[nodiscard]] os::Duration helped() const { return os::Duration(helped_); }
  /// How much of `elapsed` the program had for itself, taken to be at least an eighth.
  /// `lost_before` is what threads had lost at its start, and is brought up to date.
  [[nodiscard]] double unpaced_seconds(os::Duration elapsed, os::Duration& lost_before) const {
    const os::Duration total(lost_);
    return os::seconds(
        std::max(elapsed - (total - std::exchange(lost_before, total)), elapsed / 8));
  }

 private:
  Collector& collector_;
  const HeapParts& heap_;
  const os::Duration slice_;
  std::atomic<os::Instant>
      paid_until_{};  ///< When what has been allocated will be within the pace.
  std::atomic<std::ptrdiff_t> in_slices_{0};  ///< Threads.
  std::atomic<std::uint64_t> releases_{0};
  os::Notifier released_;
  std::atomic<os::Duration::rep> lost_{0};
  std::atomic<os::Duration::rep> helped_{0};
};

}  // namespace tessera::runtime
