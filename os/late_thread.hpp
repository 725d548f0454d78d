#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "os/error.hpp"
#include "os/thread.hpp"

namespace tessera::os {

/// A thread with a small stack that starts when it is first wanted, on the CPUs of its maker. The
/// process may be refused threads by then, so its owner must be able to do without.
class LateThread {
 public:
  LateThread(const char* name, std::function<void()> body) : name_(name), body_(std::move(body)) {}

  /// Throws std::system_error.
  void start() {
    const std::scoped_lock lock(mutex_);
    if (has_started_ || is_joined_) return;
    const auto run = [this] {
      { const std::scoped_lock placed(mutex_); }
      body_();
    };
    thread_.emplace(name_, run, Thread::Stack::small);
    if (was_tried_) thread_->run_on(cpus_);
    has_started_ = true;
  }

  /// For any thread. Returns whether it has started.
  bool try_start() noexcept {
    if (has_started_ || Clock::now() < next_try_.load()) return has_started_;
    const SavedErrno saved;
    was_tried_ = true;
    try {
      start();
    } catch (const std::exception&) {
      next_try_ = Clock::now() + retry_after;
    }
    return has_started_;
  }

  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] bool was_refused() const { return !has_started_ && next_try_.load() != Instant(); }

  /// Waits for it to end, if it has started. It never starts afterwards.
  void join() {
    std::unique_lock lock(mutex_);
    is_joined_ = true;
    lock.unlock();
    thread_.reset();
  }

 private:
  /// A refusal takes tens of microseconds, and the thread may be wanted at every allocation buffer.
  static constexpr Duration retry_after = std::chrono::milliseconds(100);

  const char* name_;
  const std::function<void()> body_;
  const CpuSet cpus_ = CpuSet::of_this_thread();
  std::mutex mutex_;
  bool is_joined_ = false;
  std::atomic<bool> was_tried_{false};  ///< Perhaps by a thread that has other CPUs.
  std::atomic<bool> has_started_{false};
  std::atomic<Instant> next_try_{};
  std::optional<Thread> thread_;
};

}  // namespace tessera::os
