#pragma once

#include <atomic>

namespace tessera::os {

/// Marks a stretch of the library's own code in which the thread may wait, if only for a lock. A
/// thread is never stopped by a signal there: it may hold a lock, or have work half done.
class InLibrary {
 public:
  InLibrary() noexcept : InLibrary(true) {}
  InLibrary(const InLibrary&) = delete;
  InLibrary& operator=(const InLibrary&) = delete;
  ~InLibrary() { is_inside_.store(was_inside_, std::memory_order_relaxed); }

  /// Lifts the mark while the library, holding nothing, runs code of the host's.
  [[nodiscard]] static InLibrary lifted() noexcept { return InLibrary(false); }

  [[nodiscard]] static bool has_this_thread() noexcept {
    return is_inside_.load(std::memory_order_relaxed);
  }

 private:
  explicit InLibrary(bool is_inside) noexcept {
    is_inside_.store(is_inside, std::memory_order_relaxed);
  }

  /// Relaxed: only the thread's own signal handler reads it, and only at a system call.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local std::atomic<bool>
      is_inside_{false};

  bool was_inside_ = has_this_thread();
};

}  // namespace tessera::os
