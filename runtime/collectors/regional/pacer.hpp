#pragma once

#include <atomic>

#include "runtime/collectors/regional/cycle.hpp"

namespace tessera::runtime::regional {

/// Slows allocation to what the free memory can bear until a cycle ends. A thread that is ahead of
/// that pace does the cycle's work, or failing that sleeps, a short slice at a time.
class Pacer {
 public:
  Pacer(Runtime& runtime, Cycle& cycle);

  // In a pause.
  void on_cycle_start(double expected_seconds);
  void set_headroom(double bytes);

  /// For a thread about to take between `least` and `wanted` bytes, of which `share` is expected to
  /// become old. Returns how much it may take.
  std::size_t admit(MutatorThread& thread, std::size_t least, std::size_t wanted, double share);

  [[nodiscard]] os::Duration since_cycle_start() const { return os::Clock::now() - cycle_start_; }
  /// What all threads have lost, and what they have worked, since the heap started.
  [[nodiscard]] os::Duration lost() const { return os::Duration(lost_); }
  [[nodiscard]] os::Duration helped() const { return os::Duration(helped_); }

 private:
  void spend(MutatorThread& thread, os::Instant start, os::Instant end);

  Runtime& runtime_;
  Cycle& cycle_;
  const os::Duration slice_;
  os::Instant cycle_start_;
  double expected_seconds_ = 0;
  std::atomic<double> headroom_{0};
  std::atomic<os::Instant>
      paid_until_{};  ///< When what has been allocated will be within the pace.
  std::atomic<os::Duration::rep> lost_{0};
  std::atomic<os::Duration::rep> helped_{0};
};

}  // namespace tessera::runtime::regional
