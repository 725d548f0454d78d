#pragma once

#include <span>

#include "os/write_tracker.hpp"
#include "runtime/collectors/marksweep/space.hpp"

namespace tessera::runtime::marksweep {

/// The kernel's record of the pages that have been written, which stands in for a write barrier. A
/// page that is not protected always counts as written.
class WrittenPages {
 public:
  using Visit = os::FunctionRef<void(os::Range)>;

  /// Throws std::system_error where the kernel keeps no such record.
  explicit WrittenPages(const Space& space) : space_(space) {}

  /// Before a pause. Returns false if the kernel will not watch what the heap has grown by.
  bool watch();

  // In a pause.
  /// The result lasts until the next call.
  std::span<const PageRun> read();
  /// For roots outside the heap: calls `visit` with at least what has been written since the last
  /// call. `for_each_root` lists them.
  void read_roots(os::FunctionRef<void(Visit)> for_each_root, Visit visit);
  /// Protects those of the pages just read that have `survivors` worth not scanning again. Returns
  /// how many that is. Unless `is_exact`, it may forget writes to other pages since they were read.
  std::size_t protect(Field survivors, bool is_exact);

  /// After a major sweep: spares the program the faults of the free pages that it will use first.
  void open_free_pages();

 private:
  [[nodiscard]] bool is_worth_protecting(Page page, std::size_t number, Field survivors) const;

  const Space& space_;
  os::WriteTracker tracker_{os::FileThread::Cpu::callers};
  std::size_t watched_bytes_ = 0;
  os::Vector<PageRun> written_;
  os::Vector<os::Range> ranges_;
};

}  // namespace tessera::runtime::marksweep
