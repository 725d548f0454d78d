#pragma once

#include <atomic>
#include <shared_mutex>

#include "os/clock.hpp"

namespace tessera::runtime {

/// The right to set marks. A thread that has it alone needs no locked instruction, which is two
/// fifths of the time of marking. It gives way as soon as another thread comes.
class MarkAccess {
 public:
  class Hold {
   public:
    explicit Hold(MarkAccess& access) : access_(access), is_alone_(access.acquire()) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (!is_lost_) is_alone_ ? access_.mutex_.unlock() : access_.mutex_.unlock_shared();
    }

    [[nodiscard]] bool is_alone() const { return is_alone_; }

    /// For a thread that is alone. Lets go of the right while it calls `go_on()`, which may give
    /// its core away. After false, it must set no more marks.
    template <class GoOn>
    bool may_stay(GoOn go_on) {
      access_.mutex_.unlock();
      is_lost_ = !go_on() || access_.is_awaited() || !access_.mutex_.try_lock();
      return !is_lost_;
    }

   private:
    MarkAccess& access_;
    bool is_alone_;
    bool is_lost_ = false;
  };

  /// A thread that is alone asks every few microseconds. Relaxed: the mutex orders the marks.
  [[nodiscard]] bool is_awaited() const { return waiting_.load(std::memory_order_relaxed) != 0; }

 private:
  /// After threads have met, none tries to be alone for so long.
  static constexpr os::Duration company_lasts = std::chrono::milliseconds(2);

  /// Returns whether the caller is alone.
  bool acquire() {
    if (const os::Instant now = os::Clock::now(); now >= shared_until_.load()) {
      if (mutex_.try_lock()) return true;
      shared_until_ = now + company_lasts;
    }
    ++waiting_;
    mutex_.lock_shared();
    --waiting_;
    return false;
  }

  std::shared_mutex mutex_;
  std::atomic<os::Instant> shared_until_{};
  std::atomic<unsigned> waiting_{0};
};

}  // namespace tessera::runtime
