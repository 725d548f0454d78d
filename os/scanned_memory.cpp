#include "os/scanned_memory.hpp"

#include <algorithm>
#include <cstring>

#include "os/error.hpp"
#include "os/fork_lock.hpp"
#include "os/in_library.hpp"
#include "os/pool.hpp"

namespace tessera::os {
namespace {

constinit Pool scanned_pool(PagePool::Growth::by_segments);

/// Free pages go back to the kernel once there are more than this, and more than a quarter of what
/// is in use. So containers that come and go cause no system calls.
constexpr std::size_t most_idle_bytes = std::size_t{4} << 20;

}  // namespace

void* ScannedMemory::allocate(std::size_t bytes, std::size_t alignment) noexcept {
  const InLibrary inside;
  const SavedErrno saved;
  hold_across_forks<scanned_pool>();
  return scanned_pool.allocate(std::max<std::size_t>(bytes, 1), alignment).data();
}

void ScannedMemory::free(void* block) noexcept {
  const InLibrary inside;
  const SavedErrno saved;
  const std::size_t bytes = scanned_pool.size_of(block);
  const Range range{reinterpret_cast<std::uintptr_t>(block), bytes};
  if (bytes < large_bytes || !advise(range, Advice::drop_pages)) std::memset(block, 0, bytes);
  scanned_pool.free(block);
  PagePool& pages = scanned_pool.pages;
  if (pages.unreleased_bytes() > std::max(most_idle_bytes, pages.used_bytes() / 4)) pages.release();
}

void ScannedMemory::for_each_range(FunctionRef<void(Range)> visit) {
  Range joined;
  scanned_pool.pages.for_each_run([&](Range run) {
    const bool is_large = run.bytes >= large_bytes;
    if (!is_large && run.begin == joined.begin + joined.bytes) {
      joined.bytes += run.bytes;
      return;
    }
    if (joined.bytes != 0) visit(joined);
    if (is_large) visit(run);
    joined = is_large ? Range{} : run;
  });
  if (joined.bytes != 0) visit(joined);
}

bool ScannedMemory::contains(const void* address) noexcept {
  return scanned_pool.pages.owns(address);
}

}  // namespace tessera::os
