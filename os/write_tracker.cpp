#include "os/write_tracker.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include <array>
#include <span>

#include "os/error.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

// Linux 6.7's interface, which Debian 12's headers lack. Its reference is the kernel's
// Documentation/admin-guide/mm/pagemap.rst.
constexpr int user_mode_only = 1;
constexpr std::uint64_t feature_shared_memory_protection = 1 << 12;
constexpr std::uint64_t feature_asynchronous_protection = 1 << 15;

constexpr std::uint64_t page_is_watched = 1 << 0;
constexpr std::uint64_t page_is_written = 1 << 1;
constexpr std::uint64_t page_is_of_file = 1 << 2;
constexpr std::uint64_t page_is_present = 1 << 3;
constexpr std::uint64_t page_is_swapped = 1 << 4;  // Also a mere marker of protection.

struct PageRun {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t categories;
};

struct PageScan {
  std::uint64_t size = sizeof(PageScan);
  std::uint64_t flags = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t walk_end = 0;
  PageRun* runs = nullptr;
  std::uint64_t run_count = 0;
  std::uint64_t max_pages = 0;
  std::uint64_t inverted = 0;
  std::uint64_t all_of = 0;
  std::uint64_t any_of = 0;
  std::uint64_t returned = 0;
};

constexpr unsigned long pagemap_scan = _IOWR('f', 16, PageScan);

bool register_for_protection(int faults, Range range) {
  uffdio_register registration{{range.begin, range.bytes}, UFFDIO_REGISTER_MODE_WP, 0};
  return system_call(SYS_ioctl, faults, UFFDIO_REGISTER, &registration) == 0;
}

bool write_protect(int faults, Range range, bool is_on = true) {
  uffdio_writeprotect protection{
      {range.begin, range.bytes},
      is_on ? UFFDIO_WRITEPROTECT_MODE_WP : UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  return system_call(SYS_ioctl, faults, UFFDIO_WRITEPROTECT, &protection) == 0;
}

void for_each_unprotected(Range range, const PageScan& unwritten_pages,
                          FunctionRef<long(PageScan&)> ask, FunctionRef<void(Range)> visit) {
  // Asking for written pages would miss one whose page table has since been dropped, as reclaim
  // does. So this asks for those that are still protected, and reports the gaps between them.
  std::array<PageRun, 256> runs{};
  const std::uintptr_t end = range.begin + range.bytes;
  std::uintptr_t done = range.begin;
  for (std::uintptr_t from = range.begin; from < end;) {
    PageScan scan = unwritten_pages;
    scan.begin = from;
    scan.end = end;
    scan.runs = runs.data();
    scan.run_count = runs.size();
    scan.returned = page_is_watched;
    const long found = ask(scan);
    if (found < 0) break;
    for (const PageRun& unwritten : std::span(runs.data(), static_cast<std::size_t>(found))) {
      if (done < unwritten.begin) visit({done, unwritten.begin - done});
      done = unwritten.end;
    }
    from = std::max(scan.walk_end, done);
  }
  if (done < end) visit({done, end - done});
}

}  // namespace

WriteTracker::WriteTracker(FileThread::Cpu cpu) : thread_(cpu) {
  const char* const failed = thread_.ask([&] { return open(); });
  if (failed == nullptr) return;
  const int error = errno;
  close();
  throw_error(failed, error);
}

const char* WriteTracker::open() {
  faults_ = Descriptor(system_call(SYS_userfaultfd, O_CLOEXEC | user_mode_only));
  if (!faults_) return "tessera: barrier=kernel needs userfaultfd";
  uffdio_api api{UFFD_API, feature_asynchronous_protection | feature_shared_memory_protection, 0};
  if (system_call(SYS_ioctl, faults_.get(), UFFDIO_API, &api) != 0)
    return "tessera: barrier=kernel needs asynchronous write protection, from Linux 6.7";
  pagemap_ =
      Descriptor(system_call(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  if (!pagemap_) return "tessera: barrier=kernel needs to read /proc/self/pagemap";
  PageScan nothing;
  if (system_call(SYS_ioctl, pagemap_.get(), pagemap_scan, &nothing) < 0)
    return "tessera: barrier=kernel needs PAGEMAP_SCAN, from Linux 6.7";
  return nullptr;
}

void WriteTracker::close() noexcept {
  thread_.run([&] {
    faults_ = {};
    pagemap_ = {};
  });
}

bool WriteTracker::watch(Range range) const noexcept {
  return thread_.ask([&] { return register_for_protection(faults_.get(), range); });
}

bool WriteTracker::protect(Range range) const noexcept {
  // Mapping over a range drops its registration.
  return thread_.ask([&] {
    return register_for_protection(faults_.get(), range) && write_protect(faults_.get(), range);
  });
}

void WriteTracker::set_all(std::span<const Range> ranges, bool is_protected) const noexcept {
  if (ranges.empty()) return;
  thread_.run([&] {
    for (const Range range : ranges) write_protect(faults_.get(), range, is_protected);
  });
}

void WriteTracker::for_each_written(Range range, FunctionRef<void(Range)> visit) const {
  for_each_unprotected(
      range,
      {.inverted = page_is_written,
       .all_of = page_is_written | page_is_watched,
       .any_of = page_is_present | page_is_swapped},
      [&](PageScan& scan) {
        return thread_.ask(
            [&] { return system_call(SYS_ioctl, pagemap_.get(), pagemap_scan, &scan); });
      },
      visit);
}

void WriteTracker::renew(std::span<const Range> ranges, FunctionRef<void(Range)> visit) const {
  // A file's page may be written through another mapping, so only private copies are trusted.
  const PageScan unwritten{
      .inverted = page_is_written | page_is_of_file,
      .all_of = page_is_written | page_is_of_file | page_is_watched | page_is_present};
  const auto ask = [&](PageScan& scan) {
    return system_call(SYS_ioctl, pagemap_.get(), pagemap_scan, &scan);
  };
  if (ranges.empty()) return;
  thread_.run([&] {
    for (const Range range : ranges) {
      if (!register_for_protection(faults_.get(), range)) {
        visit(range);
        continue;
      }
      for_each_unprotected(range, unwritten, ask, [&](Range written) {
        write_protect(faults_.get(), written);
        visit(written);
      });
    }
  });
}

}  // namespace tessera::os
