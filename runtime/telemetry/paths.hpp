// The counts that code built with TESSERA_COUNT_PATHS keeps.
#pragma once

#include <algorithm>
#include <string_view>

#include "tessera/barriers/build.hpp"

namespace tessera::runtime {

/// By barriers::Path.
using PathCounts = std::array<std::uint64_t, barriers::path_count>;

inline constexpr std::array<std::string_view, barriers::path_count> path_names{
    "load_fast",  "load_slow", "store_fast", "store_medium",
    "store_slow", "card_mark", "poll_fast",  "poll_slow"};

inline PathCounts paths_so_far() {
  PathCounts counts{};
  std::ranges::copy(barriers::tessera_paths_v1, counts.begin());
  return counts;
}

}  // namespace tessera::runtime
