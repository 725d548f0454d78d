#pragma once

#include <atomic>
#include <functional>

#include "os/core_sharing.hpp"
#include "os/futex.hpp"
#include "os/late_thread.hpp"

namespace tessera::runtime {

/// A collector's thread that sleeps until it is woken, and then runs `step` until that returns
/// false. A wake-up that comes meanwhile is not lost. It leaves its waker's core to its waker.
class BackgroundThread {
 public:
  /// A collector can do without one that starts late, since the kernel may refuse that.
  enum class Start : bool { now, late };

  BackgroundThread(const char* name, std::function<bool()> step, Start start = Start::now)
      : step_(std::move(step)), thread_(name, [this] { run(); }) {
    if (start == Start::now) thread_.start();
  }
  ~BackgroundThread() { stop(); }

  /// Before waking one that starts late. Returns whether it runs.
  [[nodiscard]] bool try_start() { return thread_.try_start(); }

  void wake() {
    waker_.note();
    woken_ = true;
    notifier_.notify_all();
  }

  /// Returns when no step is running, or ever will be. A thread that has run none is joined only by
  /// the destructor, so that those of a short-lived heap end side by side.
  void stop() {
    stopping_ = true;
    notifier_.notify_all();
    if (has_stepped_) thread_.join();
  }

  // For the step.
  [[nodiscard]] bool is_stopping() const { return stopping_; }
  /// Returns early if woken or stopped. The step must then return true.
  void sleep_until(os::Instant deadline) {
    notifier_.await_until([&] { return stopping_ || woken_.exchange(false); }, deadline);
    waker_.step_aside();
  }

 private:
  void run() {
    while (!stopping_) {
      if (woken_.exchange(false) || busy_) {
        has_stepped_ = true;  // Either `stop` sees this, or the next line sees `stopping_`.
        busy_ = !stopping_ && step_();
      } else {
        notifier_.await([&] { return stopping_ || woken_; }, os::Duration::zero());
        waker_.step_aside();
      }
    }
  }

  std::function<bool()> step_;
  bool busy_ = false;
  std::atomic<bool> woken_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> has_stepped_{false};
  os::LastCpu waker_;
  os::Notifier notifier_;
  os::LateThread thread_;
};

}  // namespace tessera::runtime
