#pragma once

#include <algorithm>
#include <span>
#include <tuple>

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

struct LiveRegion {
  RegionIndex region;
  std::size_t live;
};

/// The dead-wood rule. Sorts `regions` into the order of compaction, and returns the length of the
/// dense prefix, which is left unmoved: the fullest, for as long as moving one
/// would copy over three times what it frees and the space given up fits in `dead_wood` bytes.
///
/// The others follow emptiest first, so that the first destinations free many sources, and many
/// workers soon have a region to fill.
inline std::size_t choose_dense_prefix(std::span<LiveRegion> regions, std::size_t region_bytes,
                                       std::size_t dead_wood) {
  std::ranges::sort(regions, [](const LiveRegion& a, const LiveRegion& b) {
    return std::tuple(b.live, a.region) < std::tuple(a.live, b.region);
  });
  std::size_t prefix = 0;
  for (; prefix < regions.size(); ++prefix) {
    const std::size_t dead = region_bytes - regions[prefix].live;
    // Packing objects leaves about this much at the end of a region anyway.
    if (dead <= region_bytes / 512) continue;
    if (dead > region_bytes / 4 || dead > dead_wood) break;
    dead_wood -= dead;
  }
  std::ranges::reverse(regions.subspan(prefix));
  return prefix;
}

}  // namespace tessera::runtime
