#include "os/metadata.hpp"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "os/allocators/allocator.hpp"
#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/in_library.hpp"
#include "os/pool.hpp"

extern "C" [[gnu::weak]] std::size_t __sanitizer_get_allocated_size(const volatile void* memory);

namespace tessera::os {
namespace {

/// Whether the program has a sanitizer's allocator, even if this library was built without. That
/// must see allocations to check them or follow their pointers, and cannot see jemalloc's locks.
bool is_sanitized() { return &__sanitizer_get_allocated_size != nullptr; }

[[gnu::tls_model("initial-exec")]] constinit thread_local bool may_fail = false;

constinit std::atomic<std::size_t> allocated{0};
constinit std::atomic<std::size_t> peak{0};  ///< Since the last release. Races may lower it.

/// Addresses that are set aside at the start, for when the kernel will map no more.
constinit Pool reserve(PagePool::Growth::none);

/// This much of it is writable from the start too, for when RLIMIT_DATA is what has run out.
constexpr std::size_t open_reserve_bytes = std::size_t{1} << 20;

void prepare_reserve() {
  static constinit std::atomic<bool> is_prepared{false};
  if (is_prepared) return;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, [] {
    const auto lock = [] { allocator::before_fork(), reserve.lock(); };
    const auto unlock = [] { reserve.unlock(), allocator::after_fork(); };
    ::pthread_atfork(lock, unlock, unlock);
  });
  is_prepared = reserve.pages.prepare(open_reserve_bytes);
}

Range take_block(std::size_t bytes, std::size_t alignment) {
  if (!is_sanitized()) return allocator::allocate(bytes, alignment);
  void* const memory = ::memalign(std::max(alignment, sizeof(void*)), bytes);
  return {reinterpret_cast<std::uintptr_t>(memory), ::malloc_usable_size(memory)};
}

std::size_t return_block(void* memory) {
  if (reserve.pages.owns(memory)) return reserve.free(memory);
  if (!is_sanitized()) return allocator::free(memory);
  const std::size_t bytes = ::malloc_usable_size(memory);
  ::free(memory);
  return bytes;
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
  const os::InLibrary inside;
  bytes = std::max<std::size_t>(bytes, 1);
  const SavedErrno saved;
  prepare_reserve();
  Range block = take_block(bytes, alignment);
  if (block.begin == 0 && may_fail) throw NoMetadata();
  if (block.begin == 0) block = reserve.allocate(bytes, alignment);
  if (block.begin == 0) {
    fatal(
        "out of memory: the kernel refuses the collector more, and its reserve is spent (see "
        "ulimit -v and -d, and vm.max_map_count)");
  }
  // Relaxed: these are only statistics.
  const std::size_t now = allocated.fetch_add(block.bytes, std::memory_order_relaxed) + block.bytes;
  if (now > peak.load(std::memory_order_relaxed)) peak.store(now, std::memory_order_relaxed);
  return block.data();
}

void* allocate_zeroed_metadata(std::size_t bytes, std::size_t alignment) {
  const SavedErrno saved;
  auto* const memory = static_cast<char*>(allocate_metadata(bytes, alignment));
  const auto begin = reinterpret_cast<std::uintptr_t>(memory);
  const std::size_t head = std::min(bytes, -begin % page_bytes);
  std::size_t whole = (bytes - head) / page_bytes * page_bytes;
  if (whole != 0 && !advise({begin + head, whole}, Advice::drop_pages)) whole = 0;
  std::memset(memory, 0, head);
  std::memset(memory + head + whole, 0, bytes - head - whole);
  return memory;
}

void free_metadata(void* memory) noexcept {
  const os::InLibrary inside;
  if (memory == nullptr) return;
  const SavedErrno saved;
  allocated.fetch_sub(return_block(memory), std::memory_order_relaxed);
}

std::size_t metadata_bytes() noexcept { return allocated.load(std::memory_order_relaxed); }

void release_free_metadata() noexcept {
  const SavedErrno saved;
  peak = metadata_bytes();
  reserve.pages.release();
  if (!is_sanitized()) allocator::release();
}

std::size_t unreleased_metadata_bytes() noexcept {
  const std::size_t now = metadata_bytes();
  return std::max(peak.load(), now) - now;
}

}  // namespace tessera::os
