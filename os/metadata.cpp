#include "os/metadata.hpp"

#include <malloc.h>
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <utility>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/reserve.hpp"

// See cmake/private_jemalloc.cmake.
extern "C" void* tessera_je_mallocx(std::size_t bytes, int flags);
extern "C" void tessera_je_dallocx(void* memory, int flags);
extern "C" std::size_t tessera_je_sallocx(const void* memory, int flags);
extern "C" int tessera_je_mallctl(const char* name, void* old_value, std::size_t* old_bytes,
                                  void* new_value, std::size_t new_bytes);
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_allocated_size(const volatile void* memory);

// Setting up a thread's cache crashes jemalloc if the kernel refuses it a new arena.
extern "C" {
const char* tessera_je_malloc_conf = "tcache:false";
}

namespace tessera::os {
namespace {

/// Whether the program has a sanitizer's allocator, even if this library was built without. That
/// must see allocations to check them or follow their pointers, and cannot see jemalloc's locks.
bool is_sanitized() { return &__sanitizer_get_allocated_size != nullptr; }

/// jemalloc has more initial-exec thread-local storage than `dlopen` can find room for.
#ifdef TESSERA_DLOPEN
constexpr bool has_jemalloc = false;
#else
constexpr bool has_jemalloc = true;
#endif

[[gnu::tls_model("initial-exec")]] constinit thread_local bool may_fail = false;

constinit std::atomic<std::size_t> allocated{0};
constinit std::atomic<std::size_t> peak{0};  ///< Since the last release. Races may lower it.

/// MALLOCX_TCACHE_NONE. Allocations are few, and a cache would pin memory to each of the host's
/// threads.
constexpr int no_cache = 1 << 8;

std::size_t size_of(void* memory) {
  if (reserve::owns(memory)) return reserve::size_of(memory);
  if constexpr (has_jemalloc) {
    if (!is_sanitized()) return tessera_je_sallocx(memory, 0);
  }
  return ::malloc_usable_size(memory);
}

void* take_from_allocator(std::size_t bytes, std::size_t alignment) {
  if constexpr (has_jemalloc) {
    if (!is_sanitized()) return tessera_je_mallocx(bytes, std::countr_zero(alignment) | no_cache);
  }
  return ::memalign(std::max(alignment, sizeof(void*)), bytes);
}

struct NoMetadata : std::bad_alloc {
  [[nodiscard]] const char* what() const noexcept override {
    return "tessera: out of memory for metadata (see ulimit -v and -d, and vm.max_map_count)";
  }
};

}  // namespace

MayFail::MayFail() noexcept : before_(std::exchange(may_fail, true)) {}
MayFail::~MayFail() { may_fail = before_; }

void* allocate_metadata(std::size_t bytes, std::size_t alignment) {
  bytes = std::max<std::size_t>(bytes, 1);
  const SavedErrno saved;
  void* memory = take_from_allocator(bytes, alignment);
  if (memory == nullptr && may_fail) throw NoMetadata();
  if (memory == nullptr) memory = reserve::allocate(bytes, alignment);
  if (memory == nullptr) {
    fatal(
        "out of memory: the kernel refuses the collector more, and its reserve is spent (see "
        "ulimit -v and -d, and vm.max_map_count)");
  }
  // Relaxed: these are only statistics.
  const std::size_t size = size_of(memory);
  const std::size_t now = allocated.fetch_add(size, std::memory_order_relaxed) + size;
  if (now > peak.load(std::memory_order_relaxed)) peak.store(now, std::memory_order_relaxed);
  return memory;
}

void free_metadata(void* memory) noexcept {
  if (memory == nullptr) return;
  allocated.fetch_sub(size_of(memory), std::memory_order_relaxed);
  if (reserve::owns(memory)) return reserve::free(memory);
  const SavedErrno saved;
  if constexpr (has_jemalloc) {
    if (!is_sanitized()) return tessera_je_dallocx(memory, no_cache);
  }
  ::free(memory);
}

std::size_t metadata_bytes() noexcept { return allocated.load(std::memory_order_relaxed); }

void release_free_metadata() noexcept {
  const SavedErrno saved;
  peak = metadata_bytes();
  if constexpr (has_jemalloc) {
    // 4096 is MALLCTL_ARENAS_ALL.
    if (!is_sanitized()) tessera_je_mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0);
  }
}

std::size_t unreleased_metadata_bytes() noexcept {
  const std::size_t now = metadata_bytes();
  return std::max(peak.load(), now) - now;
}

}  // namespace tessera::os
