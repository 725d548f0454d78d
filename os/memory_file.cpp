#include "os/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "os/host_state.hpp"

namespace tessera::os {
namespace {

// The raw call, because glibc's is a cancellation point and host threads commit memory too.
bool fallocate(int descriptor, int mode, Extent extent) {
  const auto call = [&] {
    return ::syscall(SYS_fallocate, descriptor, mode, extent.offset, extent.bytes);
  };
  if (call() == 0) return true;
  if (errno != EINTR) return false;
  // Some kernels undo the whole call at any signal, so under a profiler's it might never finish.
  const BlockedSignals blocked;
  return TEMP_FAILURE_RETRY(call()) == 0;
}

/// A host that has closed a standard stream would otherwise print into its heap.
int create_above_standard_streams() {
  const int created = ::memfd_create("tessera", MFD_CLOEXEC);
  if (created < 0 || created > STDERR_FILENO) return created;
  const int moved = ::fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const SavedErrno saved;
  ::close(created);
  return moved;
}

}  // namespace

MemoryFile::MemoryFile(std::size_t bytes) {
  // Growing a file past this limit would kill the process with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    throw_error("tessera: the heap is larger than RLIMIT_FSIZE (ulimit -f)", EFBIG);
  }
  descriptor_ = create_above_standard_streams();
  if (descriptor_ < 0) throw_error("tessera: memfd_create");
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) {
    const int error = errno;
    ::close(descriptor_);
    throw_error("tessera: sizing the heap's memfd", error);
  }
}

MemoryFile::~MemoryFile() {
  // A forked child holds the descriptor too, and would keep the memory until it exits.
  if (::getpid() == creator_) ::syscall(SYS_ftruncate, descriptor_, 0L);
  ::syscall(SYS_close, descriptor_);
}

void MemoryFile::disown() noexcept { ::syscall(SYS_close, std::exchange(descriptor_, -1)); }

bool MemoryFile::map(Range range, std::size_t offset) const noexcept {
  return ::mmap(range.data(), range.bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, descriptor_,
                static_cast<off_t>(offset)) != MAP_FAILED &&
         advise(range, Advice::no_fork) && advise(range, Advice::no_dump);
}

bool MemoryFile::allocate(Extent extent) const noexcept {
  return fallocate(descriptor_, 0, extent);
}

bool MemoryFile::allocate_huge(Extent extent, Range view) const noexcept {
  // MADV_COLLAPSE works even where shmem_enabled is "never", but refuses an empty range.
  for (std::size_t at = 0; at < extent.bytes; at += huge_page_bytes) {
    if (!allocate({extent.offset + at, page_bytes})) return false;
  }
  return advise(view, Advice::collapse);
}

void MemoryFile::punch(Extent extent) const noexcept {
  if (!fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, extent)) {
    has_kept_data_ = true;
  }
}

}  // namespace tessera::os
