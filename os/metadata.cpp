#include "os/metadata.hpp"

#include <atomic>
#include <bit>
#include <cstdlib>

// See cmake/private_jemalloc.cmake.
extern "C" void* tessera_je_mallocx(std::size_t bytes, int flags);
extern "C" void tessera_je_sdallocx(void* memory, std::size_t bytes, int flags);

namespace tessera::os {
namespace {

// A sanitizer must see allocations to check them, and cannot see jemalloc's synchronisation.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

constinit std::atomic<std::size_t> allocated{0};

/// MALLOCX_ALIGN(alignment) | MALLOCX_TCACHE_NONE. Allocations are few, and a cache would pin
/// memory to each of the host's threads.
int flags_for(std::size_t alignment) { return std::countr_zero(alignment) | 1 << 8; }

}  // namespace

void* allocate_metadata(std::size_t bytes, std::size_t alignment) {
  void* const memory = sanitized ? ::operator new (bytes, std::align_val_t{alignment})
                                 : tessera_je_mallocx(bytes + (bytes == 0), flags_for(alignment));
  if (memory == nullptr) throw std::bad_alloc();
  allocated.fetch_add(bytes, std::memory_order_relaxed);  // Only a statistic.
  return memory;
}

void free_metadata(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
  allocated.fetch_sub(bytes, std::memory_order_relaxed);
  if (sanitized) {
    ::operator delete (memory, std::align_val_t{alignment});
  } else {
    tessera_je_sdallocx(memory, bytes + (bytes == 0), flags_for(alignment));
  }
}

std::size_t metadata_bytes() noexcept { return allocated.load(std::memory_order_relaxed); }

}  // namespace tessera::os
