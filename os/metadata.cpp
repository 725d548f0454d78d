#include "os/metadata.hpp"

#include <malloc.h>
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>

// See cmake/private_jemalloc.cmake.
extern "C" void* tessera_je_mallocx(std::size_t bytes, int flags);
extern "C" void tessera_je_dallocx(void* memory, int flags);
extern "C" std::size_t tessera_je_sallocx(const void* memory, int flags);

namespace tessera::os {
namespace {

// A sanitizer must see allocations to check them, and cannot see jemalloc's synchronisation.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

constinit std::atomic<std::size_t> allocated{0};

/// MALLOCX_TCACHE_NONE. Allocations are few, and a cache would pin memory to each of the host's
/// threads.
constexpr int no_cache = 1 << 8;

std::size_t size_of(void* memory) {
  return sanitized ? ::malloc_usable_size(memory) : tessera_je_sallocx(memory, 0);
}

}  // namespace

void* allocate_metadata(std::size_t bytes, std::size_t alignment) {
  bytes = std::max<std::size_t>(bytes, 1);
  void* const memory = sanitized
                           ? ::memalign(std::max(alignment, sizeof(void*)), bytes)
                           : tessera_je_mallocx(bytes, std::countr_zero(alignment) | no_cache);
  if (memory == nullptr) throw std::bad_alloc();
  allocated.fetch_add(size_of(memory), std::memory_order_relaxed);  // Only a statistic.
  return memory;
}

void free_metadata(void* memory) noexcept {
  if (memory == nullptr) return;
  allocated.fetch_sub(size_of(memory), std::memory_order_relaxed);
  sanitized ? ::free(memory) : tessera_je_dallocx(memory, no_cache);
}

std::size_t metadata_bytes() noexcept { return allocated.load(std::memory_order_relaxed); }

}  // namespace tessera::os
