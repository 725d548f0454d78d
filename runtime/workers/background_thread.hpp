#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "os/courtesy.hpp"
#include "os/futex.hpp"
#include "os/thread.hpp"

namespace tessera::runtime {

/// A collector's thread that sleeps until it is woken, and then runs `step` until that returns
/// false. A wake-up that comes meanwhile is not lost. It leaves its waker's core to its waker.
class BackgroundThread {
 public:
  BackgroundThread(const char* name, std::function<bool()> step) : step_(std::move(step)) {
    thread_.emplace(
        name, [this] { run(); }, os::Thread::Stack::small);
  }
  ~BackgroundThread() { stop(); }

  void wake() {
    waker_.note();
    woken_ = true;
    notifier_.notify_all();
  }

  /// Returns when the thread has ended, which is after the current step.
  void stop() {
    stopping_ = true;
    notifier_.notify_all();
    thread_.reset();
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
        busy_ = step_();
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
  os::LastCpu waker_;
  os::Notifier notifier_;
  std::optional<os::Thread> thread_;
};

}  // namespace tessera::runtime
