#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "os/mapping.hpp"

namespace tessera::os {

/// A run of bytes in a file.
struct Extent {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

/// A memfd. It holds no memory until that is committed, or touched through any mapping: even a
/// read or a core dump fills a hole, so holes must be kept inaccessible and out of dumps.
///
/// It has no descriptor for the host to close. A mapping keeps the file, and views are copies of
/// it.
class MemoryFile {
 public:
  /// Throws std::system_error.
  explicit MemoryFile(std::size_t bytes);
  ~MemoryFile();

  /// Lets views start at any offset below `bytes`, even past the end of the file.
  [[nodiscard]] bool reach(std::size_t bytes) noexcept;

  /// Replaces `range` with a view of the file from `offset`: inaccessible, left out of core dumps,
  /// and not inherited by a forked child, which could otherwise write into its parent's heap.
  [[nodiscard]] bool map(Range range, std::size_t offset) const noexcept;

  /// A writable view anywhere. It is not locked, since the kernel punches through none that is.
  [[nodiscard]] std::optional<Mapping> window(Extent extent) const noexcept;

  /// Gives the file memory behind a writable `view`, and the view its page tables.
  [[nodiscard]] static bool commit(Range view) noexcept;

  /// The same in huge pages. Returns false, with some of it perhaps committed, if the kernel has
  /// none to give.
  [[nodiscard]] static bool commit_huge(Range view) noexcept;

  /// Whether a touch of a hole may raise SIGBUS for want of memory, so that only `commit` is safe.
  [[nodiscard]] bool may_refuse_touch() const { return may_refuse_touch_; }

  /// Returns false if the kernel refuses, as gVisor always does. The memory and its data then stay.
  bool punch(Extent extent) const noexcept;

 private:
  struct KeptOpen;

  /// Maps `extent` at `address`, or anywhere if that is null. Returns where, or null.
  void* show(Extent extent, void* address) const noexcept;

  bool may_refuse_touch_ = true;
  std::optional<Mapping> original_;
  std::unique_ptr<KeptOpen> kept_open_;  ///< In place of that, under Valgrind, which copies none.
};

}  // namespace tessera::os
