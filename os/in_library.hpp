#pragma once

#include <atomic>

namespace tessera::os {

/// Marks a stretch of the library's own code in which the thread may hold a lock, have work half
/// done, or rely on what it has read of the heap's state. No signal stops a thread there.
class InLibrary {
 public:
  InLibrary() noexcept : InLibrary(true) {}
  InLibrary(const InLibrary&) = delete;
  InLibrary& operator=(const InLibrary&) = delete;
  ~InLibrary() { set(was_inside_); }

  /// Lifts the mark while the library, holding nothing, runs code of the host's.
  [[nodiscard]] static InLibrary lifted() noexcept { return InLibrary(false); }

  [[nodiscard]] static bool has_this_thread() noexcept {
    return is_inside_.load(std::memory_order_relaxed);
  }

  /// Whether the host's own code made the call that this marks.
  [[nodiscard]] bool is_outermost() const noexcept { return !was_inside_; }

 private:
  explicit InLibrary(bool is_inside) noexcept { set(is_inside); }

  static void set(bool is_inside) noexcept {
    asm volatile("" : : : "memory");
    is_inside_.store(is_inside, std::memory_order_relaxed);
    asm volatile("" : : : "memory");
  }

  /// Relaxed: only the thread's own signal handler reads it.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local std::atomic<bool>
      is_inside_{false};

  bool was_inside_ = has_this_thread();
};

}  // namespace tessera::os
