// Locks that a thread can wait for without holding up collections. They live outside the heap.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "tessera/mutator.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// Its holder may allocate and poll. It is not recursive.
class Mutex {
 public:
  /// Objects may move, as in any call that takes the Mutator.
  void lock(Mutator& mutator) {
    mutator.poll();
    if (!try_lock()) [[unlikely]] {
      wait(mutator);
    }
  }
  [[nodiscard]] bool try_lock() noexcept { return mutex_.try_lock(); }
  void unlock() noexcept { mutex_.unlock(); }

 private:
  friend class ConditionVariable;

  [[gnu::noinline]] void wait(Mutator& mutator) {
    // The spin is short because the holder may need this very core.
    for (int spins = 0; spins < 64; ++spins) {
      __builtin_ia32_pause();
      if (try_lock()) return;
    }
    mutator.blocking([this] { mutex_.lock(); });
  }

  std::mutex mutex_;
};

/// Holds a Mutex for a scope.
class Lock {
 public:
  Lock(Mutator& mutator, Mutex& mutex) : mutex_(mutex) { mutex_.lock(mutator); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

/// The waits are for a thread that holds `mutex`. They call `ready` with it held, and outside
/// `blocking`, so that it can read the heap through a Local, a Handle or a Root.
class ConditionVariable {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  /// Returns when `ready()` is true.
  template <class Ready>
  void wait(Mutator& mutator, Mutex& mutex, Ready ready) {
    wait_until(mutator, mutex, Deadline::max(), ready);
  }

  /// Returns false if `ready()` is still false at `deadline`.
  template <class Ready>
  bool wait_until(Mutator& mutator, Mutex& mutex, Deadline deadline, Ready ready) {
    mutator.poll();
    while (!ready()) {
      const std::cv_status status = mutator.blocking([&] {
        Borrowed held(mutex.mutex_, std::adopt_lock);
        return condition_.wait_until(held, deadline);
      });
      if (status == std::cv_status::timeout) return ready();
    }
    return true;
  }

  // Any thread may call these, attached or not.
  void notify_one() noexcept { condition_.notify_one(); }
  void notify_all() noexcept { condition_.notify_all(); }

 private:
  /// Leaves the mutex with its holder, even if that is cancelled while it waits.
  struct Borrowed : std::unique_lock<std::mutex> {
    using unique_lock::unique_lock;
    ~Borrowed() { release(); }
  };

  std::condition_variable condition_;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
