// What a process holds, and whether that stays flat over a soak.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <tessera/heap.hpp>
#include <vector>

namespace tessera::stress {

struct Footprint {
  std::size_t private_bytes = 0;  ///< Resident, apart from the heaps' objects.
  std::size_t metadata_bytes = 0;
  std::size_t descriptors = 0;
  std::size_t mappings = 0;
  std::size_t threads = 0;

  /// Call before starting threads, so that what the C library merely keeps is not counted.
  static void prepare();

  /// Of this process, in which `heap` is the only one.
  static Footprint measure(const Heap& heap);
};

/// One measure over a soak. The first quarter is left out, since caches fill then.
struct Trend {
  std::string_view name;
  std::size_t early;  ///< The median of the second quarter.
  std::size_t late;   ///< The median of the last.
  bool is_flat;
};

/// Empty if there are too few samples to tell.
std::vector<Trend> trends_of(std::span<const Footprint> samples);

}  // namespace tessera::stress
