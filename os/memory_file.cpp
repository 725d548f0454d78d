#include "os/memory_file.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "os/descriptor.hpp"
#include "os/error.hpp"
#include "os/file_thread.hpp"
#include "os/futex.hpp"
#include "os/metadata.hpp"
#include "os/read_file.hpp"
#include "os/resources.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

Range range_at(void* memory, std::size_t bytes) {
  return {reinterpret_cast<std::uintptr_t>(memory), bytes};
}

/// Under vm.overcommit_memory=2.
bool accounts_strictly(const BriefFileJobs& jobs) {
  char mode = 0;
  fill_from(jobs, "/proc/sys/vm/overcommit_memory", {&mode, 1});
  return mode != '0' && mode != '1';
}

/// Returns what has failed, or null.
const char* create(Descriptor& file, std::size_t bytes) {
  file = Descriptor(system_call(SYS_memfd_create, "tessera", MFD_CLOEXEC));
  if (!file) return "tessera: memfd_create";
  return system_call(SYS_ftruncate, file.get(), bytes) != 0 ? "tessera: sizing the heap's memfd"
                                                            : nullptr;
}

void* map_file(const Descriptor& file, Extent extent, void* address) {
  const long mapped =
      system_call(SYS_mmap, address, extent.bytes, PROT_NONE,
                  MAP_SHARED | (address != nullptr ? MAP_FIXED : 0), file.get(), extent.offset);
  if (mapped == -1) return nullptr;
  const Range range{static_cast<std::uintptr_t>(mapped), extent.bytes};
  if (advise(range, Advice::no_fork) && advise(range, Advice::no_dump)) return range.data();
  if (address == nullptr) Mapping::adopt(range);
  return nullptr;
}

}  // namespace

struct MemoryFile::KeptOpen : Metadata {
  KeptOpen() = default;
  KeptOpen(const KeptOpen&) = delete;
  KeptOpen& operator=(const KeptOpen&) = delete;
  ~KeptOpen() {
    if (file) thread.run([&] { file = {}; });
  }

  FileThread thread;
  Descriptor file;
};

MemoryFile::MemoryFile(std::size_t bytes) {
  // Growing a file past this limit would kill the process with SIGXFSZ.
  if (file_size_limit() < bytes)
    throw_error("tessera: the heap is larger than RLIMIT_FSIZE (ulimit -f)", EFBIG);
  const char* failed = nullptr;
  const BriefFileJobs jobs;
  jobs.run([&] {
    may_refuse_touch_ = accounts_strictly(jobs);
    Descriptor file;
    if ((failed = create(file, bytes)) != nullptr) return;
    if (void* const first_page = map_file(file, {0, page_bytes}, nullptr)) {
      original_ = Mapping::adopt(range_at(first_page, page_bytes));
    } else {
      failed = "tessera: mapping the heap's memfd (see vm.max_map_count)";
    }
  });
  if (failed != nullptr) throw_error(failed);
  if (reach(bytes)) return;  // That made a copy, so they can be made here.

  original_.reset();
  kept_open_ = std::make_unique<KeptOpen>();
  failed = kept_open_->thread.ask([&] { return create(kept_open_->file, bytes); });
  if (failed != nullptr) throw_error(failed);
}

MemoryFile::~MemoryFile() = default;

bool MemoryFile::reach(std::size_t bytes) noexcept {
  if (kept_open_) return true;
  void* const wider = show({0, bytes}, nullptr);
  if (wider != nullptr) original_ = Mapping::adopt(range_at(wider, bytes));
  return wider != nullptr;
}

void* MemoryFile::show(Extent extent, void* address) const noexcept {
  if (kept_open_)
    return kept_open_->thread.ask([&] { return map_file(kept_open_->file, extent, address); });
  // With an old size of zero this copies a shared mapping, with its protection and its advice.
  const long copy =
      system_call(SYS_mremap, original_->range().begin + extent.offset, 0, extent.bytes,
                  MREMAP_MAYMOVE | (address != nullptr ? MREMAP_FIXED : 0), address);
  return copy != -1 ? reinterpret_cast<void*>(copy) : nullptr;
}

bool MemoryFile::map(Range range, std::size_t offset) const noexcept {
  return show({offset, range.bytes}, range.data()) != nullptr;
}

std::optional<Mapping> MemoryFile::window(Extent extent) const noexcept {
  void* const memory = show(extent, nullptr);
  if (memory == nullptr) return std::nullopt;
  Mapping window = Mapping::adopt(range_at(memory, extent.bytes));
  system_call(SYS_munlock, memory, extent.bytes);
  if (!protect(window.range(), Access::read_write)) return std::nullopt;
  return window;
}

bool MemoryFile::commit(Range view) noexcept {
  // Each call holds the process's mapping lock, for about a microsecond a kilobyte.
  constexpr std::size_t piece_bytes = 32 * page_bytes;
  std::size_t at = 0;
  while (at < view.bytes &&
         advise(view.part(at, std::min(piece_bytes, view.bytes - at)), Advice::populate))
    at += piece_bytes;
  if (at < view.bytes && errno != EINVAL) return false;
  // Linux before 5.14, or gVisor.
  for (; at < view.bytes; at += page_bytes) {
    if (!fault_in(view.part(at, page_bytes).data())) return false;
  }
  return true;
}

bool MemoryFile::commit_huge(Range view) noexcept {
  // MADV_COLLAPSE works even where shmem_enabled is "never", but refuses an empty range.
  for (std::size_t at = 0; at < view.bytes; at += huge_page_bytes) {
    if (!commit(view.part(at, page_bytes))) return false;
  }
  return advise(view, Advice::collapse) && advise(view, Advice::populate);
}

bool MemoryFile::punch(Extent extent) const noexcept {
  const std::optional<Mapping> through = window(extent);
  return through && advise(through->range(), Advice::punch);
}

}  // namespace tessera::os
