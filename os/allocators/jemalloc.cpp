// The private copy of jemalloc that cmake/private_jemalloc.cmake makes.
#include <sys/mman.h>
#include <sys/types.h>

#include <bit>
#include <cerrno>

#include "os/allocators/allocator.hpp"

extern "C" {

void* tessera_je_mallocx(std::size_t bytes, int flags);
void tessera_je_dallocx(void* memory, int flags);
std::size_t tessera_je_sallocx(const void* memory, int flags);
int tessera_je_mallctl(const char* name, void* old_value, std::size_t* old_bytes, void* new_value,
                       std::size_t new_bytes);

/// Setting up a thread's cache crashes jemalloc if the kernel refuses it a new arena, the program
/// break is the host's, and each arena maps 4 MiB.
const char* tessera_je_malloc_conf = "tcache:false,dss:disabled,narenas:4";

// The copy calls these in place of the C library's.

/// MALLOC_CONF and the link /etc/malloc.conf are meant for the host's allocator.
char* tessera_je_no_variable(const char* /*name*/) { return nullptr; }
ssize_t tessera_je_no_link(const char* /*path*/, char* /*target*/, std::size_t /*bytes*/) {
  errno = ENOENT;
  return -1;
}

/// It maps megabytes ahead of need, which `mlockall` would fill, and then not let it drop.
void* tessera_je_map(void* address, std::size_t bytes, int protection, int flags, int descriptor,
                     off_t offset) {
  using namespace tessera::os;
  if (address != nullptr || protection != (PROT_READ | PROT_WRITE))
    return ::mmap(address, bytes, protection, flags, descriptor, offset);
  std::optional<Mapping> mapping = Mapping::try_reserve(bytes);
  if (!mapping || !protect(mapping->range(), Access::read_write)) return MAP_FAILED;
  return mapping->release().data();
}

int tessera_je_advise(void* address, std::size_t bytes, int advice) {
  using namespace tessera::os;
  if (advice != MADV_DONTNEED) return ::madvise(address, bytes, advice);
  return advise({reinterpret_cast<std::uintptr_t>(address), bytes}, Advice::drop_pages) ? 0 : -1;
}

}  // extern "C"

namespace tessera::os::allocator {
namespace {

/// MALLOCX_TCACHE_NONE. Allocations are few, and a cache would pin memory to each of the host's
/// threads.
constexpr int no_cache = 1 << 8;

}  // namespace

Range allocate(std::size_t bytes, std::size_t alignment) noexcept {
  void* const memory = tessera_je_mallocx(bytes, std::countr_zero(alignment) | no_cache);
  if (memory == nullptr) return {};
  return {reinterpret_cast<std::uintptr_t>(memory), tessera_je_sallocx(memory, 0)};
}

std::size_t free(void* memory) noexcept {
  const std::size_t bytes = tessera_je_sallocx(memory, 0);
  tessera_je_dallocx(memory, no_cache);
  return bytes;
}

void release() noexcept {
  tessera_je_mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0);  // MALLCTL_ARENAS_ALL.
}

// It has handlers of its own.
void before_fork() noexcept {}
void after_fork() noexcept {}

}  // namespace tessera::os::allocator
