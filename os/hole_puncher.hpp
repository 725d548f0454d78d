#pragma once

#include <liburing.h>

#include <span>

#include "os/memory_file.hpp"

namespace tessera::os {

/// Gives a file's memory back in batches through io_uring, or by plain calls where that is refused.
/// One thread makes, uses and destroys it: requests die with the thread that submitted them.
class HolePuncher {
 public:
  explicit HolePuncher(const MemoryFile& file) noexcept;
  HolePuncher(const HolePuncher&) = delete;
  HolePuncher& operator=(const HolePuncher&) = delete;
  ~HolePuncher();

  /// Returns when every hole is complete, so that no late punch can hit reused memory.
  void punch(std::span<const Extent> extents) noexcept;

  [[nodiscard]] bool uses_io_uring() const { return ring_open_; }

 private:
  static constexpr unsigned batch_size = 32;

  bool punch_through_ring(std::span<const Extent> batch) noexcept;

  const MemoryFile& file_;
  io_uring ring_{};
  bool ring_open_;
};

}  // namespace tessera::os
