#pragma once

#include <atomic>

#include "os/clock.hpp"

namespace tessera::runtime {

/// A clock that stands still during pauses. Any thread may read it, even in a signal handler.
class RunningClock {
 public:
  [[nodiscard]] os::Duration now() const {
    for (;;) {
      const Ticks state = state_;
      if (state < 0) return os::Duration(~state);
      // A whole pause may pass between the two readings.
      const Ticks time = ticks(os::Clock::now());
      if (state_ == state) return os::Duration(time - state);
    }
  }

  // For the holder of the turn.
  void stop(os::Instant at) { state_ = ~(ticks(at) - state_); }
  /// Does nothing unless it is stopped.
  void start(os::Instant at) {
    if (state_ < 0) state_ = ticks(at) - ~state_;
  }

 private:
  using Ticks = os::Duration::rep;
  static Ticks ticks(os::Instant at) { return at.time_since_epoch().count(); }

  /// How far it is behind, or while it is stopped the complement of what it reads.
  std::atomic<Ticks> state_{0};
};

}  // namespace tessera::runtime
