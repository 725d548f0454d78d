#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "os/function_ref.hpp"
#include "os/mapping.hpp"

namespace tessera::os {

/// Hands out runs of pages, lowest address first, from *segments* of address space that it never
/// unmaps. A segment is writable only as far as it has been used, so the rest is not the process's
/// data, and opening more of it takes no further mapping.
class PagePool {
 public:
  /// Each later segment is twice as large.
  static constexpr std::size_t first_segment_bytes = std::size_t{32} << 20;

  enum class Growth : bool { none, by_segments };

  constexpr explicit PagePool(Growth growth) : growth_(growth) {}

  /// Maps the first segment, unless that is done, and opens `bytes` of it.
  [[nodiscard]] bool prepare(std::size_t bytes) noexcept;

  /// Both arguments are multiples of a page. Returns null if the kernel refuses.
  void* allocate(std::size_t bytes, std::size_t alignment) noexcept;
  /// Returns the run's size.
  std::size_t free(void* run) noexcept;
  [[nodiscard]] std::size_t size_of(const void* run) const noexcept;
  [[nodiscard]] bool owns(const void* memory) const noexcept;

  /// Visits each run that is in use throughout the call, and perhaps parts of others. It takes no
  /// lock, and what it visits stays readable.
  void for_each_run(FunctionRef<void(Range)> visit) const;

  /// Gives the kernel back the memory of the pages that are free.
  void release() noexcept;
  [[nodiscard]] std::size_t used_bytes() const noexcept { return used_bytes_; }
  /// How far `used_bytes` has fallen from its highest since the last release.
  [[nodiscard]] std::size_t unreleased_bytes() const noexcept { return unreleased_bytes_; }

  void lock() noexcept { mutex_.lock(); }
  void unlock() noexcept { mutex_.unlock(); }

 private:
  /// A bit for each of 64 pages.
  struct Bits {
    std::uint64_t used;
    std::uint64_t last;   ///< Ends a run that is in use.
    std::uint64_t dirty;  ///< Has been used since it was last released.
  };
  using Flag = std::uint64_t Bits::*;

  /// Its bits come first in its mapping, and then its pages.
  struct Segment {
    /// The first page in [from, end) whose flag has that value, or `end`.
    [[nodiscard]] std::size_t find(Flag flag, bool value, std::size_t from, std::size_t end) const;
    void set(Flag flag, bool value, std::size_t from, std::size_t end) const;
    [[nodiscard]] Range range(std::size_t from, std::size_t end) const {
      return pages.part(from * page_bytes, (end - from) * page_bytes);
    }
    [[nodiscard]] std::size_t count() const { return pages.bytes / page_bytes; }
    bool open(std::size_t end);
    void* take(std::size_t wanted, std::size_t alignment);

    Bits* bits = nullptr;
    Range pages;
    std::size_t opened = 0;  ///< In pages.
    /// No 2^n free pages in a row start before entry n, so a search skips the small gaps.
    std::array<std::size_t, 8> search_from{};
  };

  bool add_segment(std::size_t bytes);
  void* take(std::size_t bytes, std::size_t alignment);

  const Growth growth_;
  std::mutex mutex_;
  std::array<Segment, 32> segments_{};
  std::atomic<std::size_t> segment_count_{0};  ///< Publishes a segment's addresses.
  // Only statistics, so the stores are relaxed.
  std::atomic<std::size_t> used_bytes_{0};
  std::atomic<std::size_t> unreleased_bytes_{0};
};

}  // namespace tessera::os
