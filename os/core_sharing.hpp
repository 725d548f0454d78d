// Ways for a background thread to keep out of the way of those that have requests to answer.
#pragma once

#include <sched.h>

#include <atomic>

#include "os/clock.hpp"

namespace tessera::os {

/// The scheduler lets a thread keep a core that another wants until its next timer tick, which may
/// be 4 ms away. So a background thread offers its core between short pieces of work. A lower
/// priority would do that too, but could starve it, and only a privileged process can undo that.
class CoreSharing {
 public:
  enum class Share : bool {
    fair,  ///< After a thread has kept the core for long, this one keeps it for as long.
    none,  ///< For work that other threads will do if this one does not.
  };

  /// Call it every few microseconds.
  void offer_core(Share share = Share::fair, Instant now = Clock::now()) noexcept {
    if (now >= next_offer_) yield(share, now);
  }

  /// For how long a thread goes on with its work after an offer that cost it `lost`.
  static Duration time_to_work(Share share, Duration lost) noexcept;

 private:
  void yield(Share share, Instant now) noexcept;

  Instant next_offer_;
};

/// The CPU on which some thread was last seen. Relaxed, since it is only a hint.
class LastCpu {
 public:
  void note() noexcept { cpu_.store(::sched_getcpu(), std::memory_order_relaxed); }
  [[nodiscard]] bool is_here() const noexcept {
    return cpu_.load(std::memory_order_relaxed) == ::sched_getcpu();
  }
  /// Moves the calling thread to another of its CPUs, if it is on that one. The kernel may wake a
  /// thread on its waker's core while another is idle. Each note moves a thread only once.
  void step_aside() noexcept;

 private:
  static constexpr int none = -2;  ///< Not what a failed `sched_getcpu` returns.

  std::atomic<int> cpu_{none};
};

}  // namespace tessera::os
