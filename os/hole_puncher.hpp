#pragma once

#include <liburing.h>

#include <span>

#include "os/file_thread.hpp"
#include "os/memory_file.hpp"

namespace tessera::os {

/// Gives a file's memory back in batches through io_uring, or by plain calls where that is refused
/// or the ring's descriptor would be in the host's table.
class HolePuncher {
 public:
  explicit HolePuncher(const MemoryFile& file) noexcept;
  ~HolePuncher();

  /// Calls `on_punched` with the position of each extent that the kernel has taken back. Returns
  /// when every hole is complete, so that no late punch can hit reused memory.
  void punch(std::span<const Extent> extents, FunctionRef<void(std::size_t)> on_punched);

  /// Whether the last call left some extent as it was.
  [[nodiscard]] bool was_refused() const { return was_refused_; }
  [[nodiscard]] bool uses_io_uring() const { return ring_open_; }

 private:
  static constexpr unsigned batch_size = 32;

  bool punch_through_ring(std::span<const Extent> batch) noexcept;

  const MemoryFile& file_;
  FileThread thread_;
  io_uring ring_{};
  bool ring_open_;
  bool was_refused_ = false;
};

}  // namespace tessera::os
