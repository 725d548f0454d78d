// Where metadata comes from. Each library is linked with one of this folder's sources.
#pragma once

#include "os/mapping.hpp"

namespace tessera::os::allocator {

/// Empty if the kernel refuses.
Range allocate(std::size_t bytes, std::size_t alignment) noexcept;
/// Returns the block's size.
std::size_t free(void* memory) noexcept;

/// Gives the kernel back the pages that are empty.
void release() noexcept;

void before_fork() noexcept;
void after_fork() noexcept;

}  // namespace tessera::os::allocator
