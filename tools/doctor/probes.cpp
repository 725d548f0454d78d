#include "tools/doctor/probes.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/mempolicy.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "os/error.hpp"
#include "os/memory_file.hpp"
#include "os/resources.hpp"
#include "os/ring_writer.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/memory/address.hpp"
#include "runtime/telemetry/phase_counters.hpp"

namespace tessera::doctor {
namespace {

using runtime::mib;

/// " (NAME is VALUE)", for a file that can be read.
std::string setting(const Root& root, const std::filesystem::path& file) {
  std::string value;
  if (!std::getline(std::ifstream(root / file), value)) return "";
  const std::size_t chosen = value.find('[') + 1;
  return fmt::format(" ({} is {})", file.filename().string(),
                     value.substr(chosen, value.find(']') - chosen));
}

[[noreturn]] void fail(std::string_view doing, const std::string& context = "", int error = errno) {
  throw std::runtime_error(
      fmt::format("{}: {}{}", doing, std::generic_category().message(error), context));
}

void map_writable(const os::MemoryFile& file, os::Range range) {
  if (!file.map(range, 0) || !os::protect(range, os::Access::read_write)) fail("mapping a memfd");
}

/// What a heap made here would have, with no options but those of TESSERA_OPTIONS.
Options default_options(const os::CgroupLimits& limits) {
  const char* const text = ::secure_getenv("TESSERA_OPTIONS");
  return runtime::resolve(Options::parse(text != nullptr ? text : ""),
                          os::available_resources(limits));
}

/// Returns an errno, or zero if the event counted.
int try_counting(std::uint32_t type, std::uint64_t event) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = event;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  const auto counter = static_cast<int>(::syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0));
  if (counter < 0) return errno;
  std::uint64_t count = 0;
  for (int tries = 0; tries < 1000 && count == 0; ++tries) {
    if (::read(counter, &count, sizeof count) < 0) return errno;
  }
  return count != 0 ? 0 : ENODATA;
}

}  // namespace

std::string probe_multi_mapping(const Root& /*root*/) {
  const os::MemoryFile file(os::page_bytes);
  const os::Mapping space(runtime::view_count * os::page_bytes, os::Access::none);
  for (std::size_t view = 0; view < runtime::view_count; ++view) {
    const os::Range range = space.range().part(view * os::page_bytes, os::page_bytes);
    map_writable(file, range);
    if (!os::MemoryFile::commit(range)) fail("committing a memfd's page");
    auto* const word = static_cast<volatile std::size_t*>(range.data());
    if (*word != view) throw std::runtime_error("views of one memfd do not share their memory");
    *word = view + 1;
  }
  return fmt::format("{} views of one memfd share a page", runtime::view_count);
}

std::string probe_huge_pages(const Root& root) {
  const std::string mode = setting(root, "sys/kernel/mm/transparent_hugepage/shmem_enabled");
  const os::MemoryFile file(os::huge_page_bytes);
  const os::Mapping space(2 * os::huge_page_bytes, os::Access::none);
  const os::Range view{runtime::round_up(space.range().begin, os::huge_page_bytes),
                       os::huge_page_bytes};
  map_writable(file, view);
  if (!os::MemoryFile::commit_huge(view)) fail("MADV_COLLAPSE", mode);
  return "collapsed 2 MiB of a memfd into a huge page" + mode;
}

std::string probe_io_uring(const Root& root) {
  const std::string mode = setting(root, "proc/sys/kernel/io_uring_disabled");
  std::array<int, 2> pipe{};
  if (::pipe(pipe.data()) != 0) fail("pipe");
  os::RingWriter writer;
  const std::size_t written = writer.write(pipe[1], "x");
  if (writer.refusal() != 0) fail("io_uring", mode, writer.refusal());
  if (written != 1) throw std::runtime_error("a write through a ring failed");
  return "wrote through a ring";
}

std::string probe_numa(const Root& /*root*/) {
  constexpr unsigned long mask_bits = 1024;
  std::array<std::uint64_t, mask_bits / 64> allowed{};
  if (::syscall(SYS_get_mempolicy, nullptr, allowed.data(), mask_bits + 1, nullptr,
                MPOL_F_MEMS_ALLOWED) != 0) {
    fail("get_mempolicy");
  }
  std::size_t nodes = 0;
  for (unsigned id = 0; id < mask_bits; ++id) {
    decltype(allowed) only{};
    only[id / 64] = allowed[id / 64] & std::uint64_t{1} << id % 64;
    if (only[id / 64] == 0) continue;
    const os::Mapping page(os::page_bytes, os::Access::read_write);
    if (::syscall(SYS_mbind, page.range().data(), os::page_bytes, MPOL_PREFERRED, only.data(),
                  mask_bits + 1, 0) != 0) {
      fail("mbind");
    }
    ++nodes;
  }
  return nodes == 1 ? "bound memory to the only node"
                    : fmt::format("bound memory to each of {} nodes", nodes);
}

std::string probe_counters(const Root& root) {
  const std::string mode = setting(root, "proc/sys/kernel/perf_event_paranoid");
  const int error = try_counting(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
  if (error == 0) {
    const std::string lacking = runtime::PhaseCounters(runtime::events_named("on")).unavailable();
    return lacking.empty() ? "counted cycles, and opened every default event"
                           : "counted cycles, but not " + lacking;
  }
  if (try_counting(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK) == 0) {
    throw std::runtime_error("software events count, but cycles do not");
  }
  fail("perf_event_open", mode, error);
}

std::string probe_userfaultfd(const Root& /*root*/) {
  constexpr std::uint64_t asynchronous_protection = 1 << 15;  // UFFD_FEATURE_WP_ASYNC, Linux 6.7.
  const auto handle = static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
  if (handle < 0) fail("userfaultfd");
  uffdio_api api{UFFD_API, asynchronous_protection | UFFD_FEATURE_WP_HUGETLBFS_SHMEM, 0};
  if (::ioctl(handle, UFFDIO_API, &api) != 0) fail("asynchronous write protection");

  const os::MemoryFile file(os::page_bytes);
  const os::Mapping page(os::page_bytes, os::Access::none);
  map_writable(file, page.range());
  const uffdio_range range{page.range().begin, os::page_bytes};
  uffdio_register registration{range, UFFDIO_REGISTER_MODE_WP, 0};
  uffdio_writeprotect protection{range, UFFDIO_WRITEPROTECT_MODE_WP};
  if (::ioctl(handle, UFFDIO_REGISTER, &registration) != 0 ||
      ::ioctl(handle, UFFDIO_WRITEPROTECT, &protection) != 0) {
    fail("write-protecting a memfd");
  }
  *static_cast<volatile char*>(page.range().data()) = 1;
  return "wrote to a page under asynchronous write protection";
}

std::string probe_cgroup(const Root& root) {
  if (!std::ifstream(root / "proc/self/cgroup") || !std::ifstream(root / "proc/self/mountinfo")) {
    throw std::runtime_error("/proc/self/cgroup or /proc/self/mountinfo cannot be read");
  }
  const os::CgroupLimits limits = os::read_cgroup_limits(root);
  const Options options = default_options(limits);
  std::string found = fmt::format(
      "{}, {}; heap={}M, workers={}",
      limits.memory_bytes ? fmt::format("memory limit {} MiB", *limits.memory_bytes / mib)
                          : "no memory limit",
      limits.cpus ? fmt::format("CPU limit {:.3g}", *limits.cpus) : "no CPU limit",
      options.heap / mib, options.workers);
  if (limits.memory_bytes && options.heap >= *limits.memory_bytes) {
    throw std::runtime_error(found + ", which leaves no room under the limit");
  }
  return found;
}

std::string probe_mapping_count(const Root& root) {
  // At worst no region shares a mapping with its neighbour, in any view.
  const Options options = default_options(os::read_cgroup_limits(root));
  const std::size_t wanted = options.heap / options.region * runtime::view_count;
  const std::string limit = setting(root, "proc/sys/vm/max_map_count");
  std::size_t made = 0;
  {
    const os::Mapping pages((wanted + 2) * os::page_bytes, os::Access::none);
    while (made < wanted &&
           os::protect(pages.range().part((made + 1) * os::page_bytes, os::page_bytes),
                       os::Access::read)) {
      made += 2;
    }
  }
  std::string found = fmt::format("made {} of the {} that heap={}M may take{}",
                                  std::min(made, wanted), wanted, options.heap / mib, limit);
  if (made < wanted) throw std::runtime_error(found);
  return found;
}

}  // namespace tessera::doctor
