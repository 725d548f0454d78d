#pragma once

#include <array>
#include <atomic>

#include "os/futex.hpp"
#include "os/page_pool.hpp"

namespace tessera::os {

/// A general allocator with no thread-local storage. Small blocks of one size share a page, their
/// *slab*, and any other block is a run of pages.
class Pool {
 public:
  constexpr explicit Pool(PagePool::Growth growth) : pages(growth) {}

  /// Empty if the kernel refuses. The alignment is a power of two.
  Range allocate(std::size_t bytes, std::size_t alignment) noexcept;
  /// Returns the block's size.
  std::size_t free(void* memory) noexcept;
  [[nodiscard]] std::size_t size_of(const void* block) const noexcept;

  /// Holds every other thread off, for a fork.
  void lock() noexcept;
  void unlock() noexcept;

  PagePool pages;

 private:
  struct Slab;

  struct alignas(64) SizeClass {
    void add(Slab& slab);
    void remove(Slab& slab);

    // Not a std::mutex: a fork holds them all, and ThreadSanitizer lets a thread hold only 64.
    void lock() noexcept {
      unlocked.await([&] { return !is_locked && !is_locked.exchange(true); });
    }
    void unlock() noexcept {
      is_locked = false;
      unlocked.notify_one();
    }

    std::atomic<bool> is_locked{false};
    Notifier unlocked;
    Slab* with_room = nullptr;
  };

  std::array<SizeClass, 23> classes_{};
};

}  // namespace tessera::os
