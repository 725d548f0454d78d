// Blocks are powers of two, cut from the front as they are needed and then reused by size.
#include "os/reserve.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <thread>
#include <utility>

#include "os/mapping.hpp"

namespace tessera::os::reserve {
namespace {

constexpr std::size_t granule = 64;

struct FreeBlock {
  FreeBlock* next;
};

struct alignas(page_bytes) Pool {
  std::array<std::byte, capacity> memory;
  std::array<std::uint8_t, capacity / granule> orders;  ///< Of the block that starts there.
  std::array<FreeBlock*, std::bit_width(capacity)> free_lists;
  std::size_t cut;
};

constinit Pool pool{};  // All zeros, so it takes no memory until it is used.

/// Holds the id of the process that took it, so a forked child can tell that no thread will let
/// go. Every change to the pool is whole after each of its stores, but for a lost block.
class PoolLock {
 public:
  PoolLock() noexcept {
    for (const pid_t self = ::getpid(); holder_.exchange(self) == self;) std::this_thread::yield();
  }
  PoolLock(const PoolLock&) = delete;
  PoolLock& operator=(const PoolLock&) = delete;
  ~PoolLock() { holder_ = 0; }

 private:
  static inline constinit std::atomic<pid_t> holder_{0};
};

std::size_t offset_of(const void* memory) {
  return reinterpret_cast<std::uintptr_t>(memory) -
         reinterpret_cast<std::uintptr_t>(pool.memory.data());
}

}  // namespace

void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  if (bytes > capacity || alignment > page_bytes) return nullptr;
  const std::size_t size = std::bit_ceil(std::max({bytes, alignment, granule}));
  const auto order = static_cast<std::uint8_t>(std::countr_zero(size));
  const PoolLock lock;
  if (FreeBlock*& first = pool.free_lists[order]; first != nullptr) {
    return std::exchange(first, first->next);
  }
  const std::size_t step = std::min(size, page_bytes);
  const std::size_t offset = (pool.cut + step - 1) / step * step;
  if (size > capacity - offset) return nullptr;
  pool.cut = offset + size;
  pool.orders[offset / granule] = order;
  return &pool.memory[offset];
}

bool owns(const void* memory) noexcept { return offset_of(memory) < capacity; }

std::size_t size_of(const void* memory) noexcept {
  return std::size_t{1} << pool.orders[offset_of(memory) / granule];
}

void free(void* memory) noexcept {
  const PoolLock lock;
  FreeBlock*& first = pool.free_lists[pool.orders[offset_of(memory) / granule]];
  auto* const block = new (memory) FreeBlock{first};
  std::atomic_signal_fence(std::memory_order_release);  // The link is there before the block is.
  first = block;
}

}  // namespace tessera::os::reserve
