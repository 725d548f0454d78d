#pragma once

#include <cstddef>

#include "os/function_ref.hpp"
#include "os/mapping.hpp"

namespace tessera::os {

/// Memory outside any heap whose words every heap takes for possible pointers. There is one pool of
/// it for the process, and any thread may use that at any time.
class ScannedMemory {
 public:
  /// A block of at least this size is a range by itself, and goes back to the kernel when freed.
  static constexpr std::size_t large_bytes = std::size_t{1} << 20;

  /// Null if the kernel refuses. The alignment is a power of two.
  [[nodiscard]] static void* allocate(std::size_t bytes, std::size_t alignment) noexcept;
  /// Zeroes the block, so that what it held keeps nothing alive when it is used again.
  static void free(void* block) noexcept;

  // These two take no lock, since a pause may have stopped a thread anywhere in the two above.

  /// Visits runs of whole pages that cover every block which is in use throughout the call. They
  /// are private memory that stays readable for as long as the process lasts.
  static void for_each_range(FunctionRef<void(Range)> visit);
  [[nodiscard]] static bool contains(const void* address) noexcept;
};

}  // namespace tessera::os
