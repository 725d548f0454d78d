// Memory that is set aside when the program is loaded, for when the kernel will map no more.
#pragma once

#include <cstddef>

namespace tessera::os::reserve {

inline constexpr std::size_t capacity = std::size_t{32} << 20;

/// Returns null if there is no room. The alignment is at most a page.
void* allocate(std::size_t bytes, std::size_t alignment) noexcept;
[[nodiscard]] bool owns(const void* memory) noexcept;
std::size_t size_of(const void* memory) noexcept;
void free(void* memory) noexcept;

}  // namespace tessera::os::reserve
