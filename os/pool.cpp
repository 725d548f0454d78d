#include "os/pool.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

namespace tessera::os {
namespace {

/// Four to each doubling, so at most a fifth of a block is wasted. A multiple of a power of two is
/// only ever rounded up to another, and blocks are cut from a page's end, which keeps them aligned.
constexpr auto block_sizes =
    std::to_array<std::uint16_t>({16,  32,  48,  64,  80,  96,  112, 128,  160,  192,  224, 256,
                                  320, 384, 448, 512, 640, 768, 896, 1024, 1280, 1536, 1792});

/// Beyond any address space, and so far below SIZE_MAX that rounding cannot overflow.
constexpr std::size_t largest_block = std::size_t{1} << 47;

}  // namespace

/// At the start of its page, where no small block can therefore be.
struct Pool::Slab {
  struct FreeBlock {
    FreeBlock* next;
  };

  [[nodiscard]] std::size_t block_bytes() const { return block_sizes[size_class]; }
  [[nodiscard]] bool is_full() const {
    return freed == nullptr && uncut < sizeof(Slab) + block_bytes();
  }

  std::uint16_t size_class;
  std::uint16_t used = 0;
  std::uint16_t uncut = page_bytes;  ///< Blocks below this offset have never been used.
  FreeBlock* freed = nullptr;
  Slab* next = nullptr;
  Slab* previous = nullptr;
};

void Pool::SizeClass::add(Slab& slab) {
  slab.previous = nullptr;
  slab.next = std::exchange(with_room, &slab);
  if (slab.next != nullptr) slab.next->previous = &slab;
}

void Pool::SizeClass::remove(Slab& slab) {
  (slab.previous != nullptr ? slab.previous->next : with_room) = slab.next;
  if (slab.next != nullptr) slab.next->previous = slab.previous;
}

Range Pool::allocate(std::size_t bytes, std::size_t alignment) noexcept {
  static_assert(block_sizes.size() == std::tuple_size_v<decltype(classes_)>);
  if (bytes > largest_block) return {};
  bytes = (bytes + alignment - 1) & ~(alignment - 1);
  if (bytes > block_sizes.back()) {
    bytes = (bytes + page_bytes - 1) & ~(page_bytes - 1);
    void* const run = pages.allocate(bytes, std::max(alignment, page_bytes));
    return run != nullptr ? Range{reinterpret_cast<std::uintptr_t>(run), bytes} : Range{};
  }
  const auto number = static_cast<std::uint16_t>(std::ranges::lower_bound(block_sizes, bytes) -
                                                 block_sizes.begin());
  SizeClass& size_class = classes_[number];
  const std::scoped_lock lock(size_class);
  if (size_class.with_room == nullptr) {
    void* const page = pages.allocate(page_bytes, page_bytes);
    if (page == nullptr) return {};
    size_class.add(*new (page) Slab{number});
  }
  Slab& slab = *size_class.with_room;
  Range block{reinterpret_cast<std::uintptr_t>(slab.freed), slab.block_bytes()};
  if (slab.freed != nullptr) {
    slab.freed = slab.freed->next;
  } else {
    slab.uncut = static_cast<std::uint16_t>(slab.uncut - block.bytes);
    block.begin = reinterpret_cast<std::uintptr_t>(&slab) + slab.uncut;
  }
  ++slab.used;
  if (slab.is_full()) size_class.remove(slab);
  return block;
}

std::size_t Pool::free(void* memory) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  if (address % page_bytes == 0) return pages.free(memory);
  Slab& slab = *reinterpret_cast<Slab*>(address - address % page_bytes);
  const std::size_t bytes = slab.block_bytes();
  SizeClass& size_class = classes_[slab.size_class];
  const std::scoped_lock lock(size_class);
  if (slab.is_full()) size_class.add(slab);
  slab.freed = new (memory) Slab::FreeBlock{slab.freed};
  if (--slab.used == 0) {
    size_class.remove(slab);
    pages.free(&slab);
  }
  return bytes;
}

std::size_t Pool::size_of(const void* block) const noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  if (address % page_bytes == 0) return pages.size_of(block);
  return reinterpret_cast<const Slab*>(address - address % page_bytes)->block_bytes();
}

void Pool::lock() noexcept {
  for (SizeClass& size_class : classes_) size_class.lock();
  pages.lock();
}

void Pool::unlock() noexcept {
  pages.unlock();
  for (SizeClass& size_class : classes_) size_class.unlock();
}

}  // namespace tessera::os
