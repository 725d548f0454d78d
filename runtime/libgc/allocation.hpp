#pragma once

#include "runtime/libgc/library.hpp"

namespace tessera::libgc {

/// Whether a size is to have `extra_bytes` added.
enum class Padding : bool { none, usual };

/// Returns what the host's handler does if there is no room, or null for `Padding::none`.
void* allocate_slowly(std::size_t bytes, ms::KindIndex kind, Padding padding);

[[gnu::always_inline]] inline void* allocate(std::size_t bytes, ms::KindIndex kind) {
  if (bytes < ms::largest_small) [[likely]] {
    if (void* const object = own_cursors->peek(kind, ms::class_of(bytes + extra_bytes)).take())
      return object;
  }
  return allocate_slowly(bytes, kind, Padding::usual);
}

/// A sum that is too large to allocate stays so.
constexpr std::size_t saturating_add(std::size_t bytes, std::size_t more) {
  return bytes > SIZE_MAX - more ? SIZE_MAX : bytes + more;
}

/// Aborts unless the host has made that kind.
ms::KindIndex checked_kind(int kind);

}  // namespace tessera::libgc
