#pragma once

#include <span>

#include "os/descriptor.hpp"
#include "os/file_thread.hpp"
#include "os/function_ref.hpp"
#include "os/mapping.hpp"

namespace tessera::os {

/// Has the kernel note which pages are written, by userfaultfd's asynchronous write protection: a
/// page's first write takes a fault that the kernel resolves alone. Writes through another mapping
/// of the same memory are not seen. If its descriptors are ever lost, every page counts as written.
class WriteTracker {
 public:
  /// Throws std::system_error, which names what the kernel lacks or refuses.
  explicit WriteTracker(FileThread::Cpu cpu = FileThread::Cpu::any);
  ~WriteTracker() { close(); }

  /// Registers `range` ahead of `protect`, which would otherwise split its mapping to do so.
  /// Returns false if the kernel refuses.
  bool watch(Range range) const noexcept;

  /// Makes the pages of `range` unwritten. Any that the kernel will not protect stay written.
  /// Returns false if it refuses, as it does for pages that another tracker has. What
  /// `for_each_written` says of such pages means nothing.
  bool protect(Range range) const noexcept;
  /// The same for many ranges, all of which are watched and have not been mapped over since.
  void protect_watched(std::span<const Range> ranges) const noexcept { set_all(ranges, true); }
  /// Makes them written, for much less than their faults would cost.
  void unprotect(std::span<const Range> ranges) const noexcept { set_all(ranges, false); }

  /// Calls `visit` for each run of pages in `range` that may have been written since they were
  /// protected, in ascending order.
  void for_each_written(Range range, FunctionRef<void(Range)> visit) const;

  /// For memory that the host has mapped, however it has. Calls `visit`, on another thread, for
  /// each run that may have been written since the last call, and protects it.
  void renew(std::span<const Range> ranges, FunctionRef<void(Range)> visit) const;

 private:
  /// Returns what failed, or null.
  const char* open();
  void close() noexcept;
  void set_all(std::span<const Range> ranges, bool is_protected) const noexcept;

  FileThread thread_;  ///< Only its jobs use or destroy these two.
  Descriptor faults_;
  Descriptor pagemap_;
};

}  // namespace tessera::os
