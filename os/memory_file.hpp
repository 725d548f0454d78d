#pragma once

#include <unistd.h>

#include <atomic>
#include <cstddef>

#include "os/mapping.hpp"

namespace tessera::os {

/// A run of bytes in a file.
struct Extent {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

/// A memfd. It holds no memory until that is allocated, or touched through any mapping: even a
/// read or a core dump fills a hole, so holes must be kept inaccessible and out of dumps.
class MemoryFile {
 public:
  /// Throws std::system_error.
  explicit MemoryFile(std::size_t bytes);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  /// For a forked child: gives up its share of the file.
  void disown() noexcept;

  /// Replaces `range` with a view of the file from `offset`: inaccessible, left out of core dumps,
  /// and not inherited by a forked child, which could otherwise write into its parent's heap.
  [[nodiscard]] bool map(Range range, std::size_t offset) const noexcept;

  [[nodiscard]] bool allocate(Extent extent) const noexcept;

  /// Allocates `extent` in huge pages, given a readable `view` of it. Returns false, with some of
  /// it perhaps allocated, if the kernel has none to give.
  [[nodiscard]] bool allocate_huge(Extent extent, Range view) const noexcept;

  void punch(Extent extent) const noexcept;

  /// Whether the kernel has ever refused a punch, so that newly allocated memory may not be zeros.
  [[nodiscard]] bool has_kept_data() const { return has_kept_data_; }

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  mutable std::atomic<bool> has_kept_data_{false};
  pid_t creator_ = ::getpid();
};

}  // namespace tessera::os
