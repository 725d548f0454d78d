#pragma once

#include <span>

#include "os/clock.hpp"

namespace tessera::runtime {

struct MutatorThread;

/// Names the threads that keep a request waiting for too long, once for each request. It runs on
/// the thread that waits, and counts its waits, so a process that was suspended is not blamed.
class Watchdog {
 public:
  explicit Watchdog(os::Duration timeout) : timeout_(timeout) {}

  void reset() { waited_ = {}; }
  [[nodiscard]] os::Duration period() const { return timeout_ / 4; }
  void on_waited(os::Duration time, std::span<MutatorThread* const> targets,
                 bool cannot_arm) noexcept;

 private:
  os::Duration timeout_;
  os::Duration waited_{};
};

}  // namespace tessera::runtime
