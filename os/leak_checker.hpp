// A leak checker looks for pointers in no mapping that it has not been told of.
#pragma once

#include "os/mapping.hpp"

extern "C" [[gnu::weak]] void __lsan_register_root_region(const void* begin, std::size_t bytes);
extern "C" [[gnu::weak]] void __lsan_unregister_root_region(const void* begin, std::size_t bytes);

namespace tessera::os {

inline void show_to_leak_checker(Range range) noexcept {
  if (&__lsan_register_root_region != nullptr)
    __lsan_register_root_region(range.data(), range.bytes);
}

/// For a range that was shown, before it is unmapped.
inline void hide_from_leak_checker(Range range) noexcept {
  if (&__lsan_unregister_root_region != nullptr)
    __lsan_unregister_root_region(range.data(), range.bytes);
}

}  // namespace tessera::os
