// For the shared library, since jemalloc has more initial-exec thread-local storage than `dlopen`
// can find room for, and for a system that has no archive of jemalloc.
#include "os/pool.hpp"

#include "os/allocators/allocator.hpp"

namespace tessera::os::allocator {
namespace {

constinit Pool pool(PagePool::Growth::by_segments);

}  // namespace

Range allocate(std::size_t bytes, std::size_t alignment) noexcept {
  return pool.allocate(bytes, alignment);
}
std::size_t free(void* memory) noexcept { return pool.free(memory); }
void release() noexcept { pool.pages.release(); }
void before_fork() noexcept { pool.lock(); }
void after_fork() noexcept { pool.unlock(); }

}  // namespace tessera::os::allocator
