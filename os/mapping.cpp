#include "os/mapping.hpp"

#include <sys/mman.h>

#include "os/error.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

// Not every C library's headers have these.
constexpr int madv_populate_read = 22;    // Linux 5.14.
constexpr int madv_populate_write = 23;   // Linux 5.14.
constexpr int madv_dontneed_locked = 24;  // Linux 5.18.
constexpr int madv_collapse = 25;         // Linux 6.1.
constexpr int mlock_onfault = 1;

int protection(Access access) {
  return access == Access::none ? PROT_NONE
                                : PROT_READ | (access == Access::read_write ? PROT_WRITE : 0);
}

int code(Advice advice) {
  switch (advice) {
    case Advice::drop_pages:
      return MADV_DONTNEED;
    case Advice::punch:
      return MADV_REMOVE;
    case Advice::populate:
      return madv_populate_write;
    case Advice::populate_to_read:
      return madv_populate_read;
    case Advice::huge_pages:
      return MADV_HUGEPAGE;
    case Advice::no_huge_pages:
      return MADV_NOHUGEPAGE;
    case Advice::collapse:
      return madv_collapse;
    case Advice::no_fork:
      return MADV_DONTFORK;
    case Advice::dump:
      return MADV_DODUMP;
    case Advice::no_dump:
      return MADV_DONTDUMP;
  }
  __builtin_unreachable();
}

void* map_private(Range range, Access access) {
  return ::mmap(range.data(), range.bytes, protection(access),
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

}  // namespace

bool protect(Range range, Access access) noexcept {
  return ::mprotect(range.data(), range.bytes, protection(access)) == 0;
}

bool advise(Range range, Advice advice) noexcept {
  return ::madvise(range.data(), range.bytes, code(advice)) == 0 ||
         (advice == Advice::drop_pages && errno == EINVAL &&
          ::madvise(range.data(), range.bytes, madv_dontneed_locked) == 0);
}

void lock_on_touch(Range range) noexcept {
  // The advice is refused for a range that is locked, and changes nothing in one that is empty.
  if (::madvise(range.data(), page_bytes, MADV_DONTNEED) != 0 && errno == EINVAL)
    system_call(SYS_mlock2, range.begin, range.bytes, mlock_onfault);
}

void cordon_off(Range range) noexcept {
  if (::mmap(range.data(), range.bytes, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED) {
    advise(range, Advice::no_dump);
  }
}

Mapping::Mapping(std::size_t bytes, Access access) {
  std::optional<Mapping> reserved = try_reserve(bytes);
  if (!reserved || (access != Access::none && !protect(reserved->range(), access))) {
    throw_error("tessera: reserving address space (see ulimit -v and -d, and vm.max_map_count)");
  }
  range_ = reserved->release();
}

std::optional<Mapping> Mapping::try_reserve(std::size_t bytes) noexcept {
  void* const memory = map_private({0, bytes}, Access::none);
  if (memory == MAP_FAILED) return std::nullopt;
  Mapping mapping({reinterpret_cast<std::uintptr_t>(memory), bytes});
  lock_on_touch(mapping.range());
  return mapping;
}

std::optional<Mapping> Mapping::try_map(std::size_t bytes) noexcept {
  void* const memory = map_private({0, bytes}, Access::read_write);
  if (memory == MAP_FAILED) return std::nullopt;
  return Mapping({reinterpret_cast<std::uintptr_t>(memory), bytes});
}

std::optional<Mapping> Mapping::reserve(Range range) noexcept {
  // A hint, not MAP_FIXED_NOREPLACE: the sanitizers turn an address that they keep for themselves
  // into zero, and leave that flag set.
  void* const memory = map_private(range, Access::none);
  if (memory == MAP_FAILED) return std::nullopt;
  Mapping mapping({reinterpret_cast<std::uintptr_t>(memory), range.bytes});
  if (memory != range.data()) return std::nullopt;
  return mapping;
}

Mapping::~Mapping() {
  if (range_.bytes != 0) ::munmap(range_.data(), range_.bytes);
}

}  // namespace tessera::os
