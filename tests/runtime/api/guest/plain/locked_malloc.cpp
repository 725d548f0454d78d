// A shared object that replaces malloc, and takes a mutex for each block of one size.
#include <cstddef>
#include <mutex>

extern "C" void* __libc_malloc(std::size_t bytes);

std::mutex malloc_mutex;
std::size_t locked_bytes = 12'345;

extern "C" void* malloc(std::size_t size) noexcept {
  if (size == locked_bytes) const std::scoped_lock lock(malloc_mutex);
  return __libc_malloc(size);
}
