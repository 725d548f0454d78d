#pragma once

#include <algorithm>

#include "tessera/options.hpp"

namespace tessera::runtime {

/// The size that pacing keeps a heap under while a cycle runs, were its limit no object. Without it
/// a program would run past `soft-heap` whenever the collector's threads were short of a core.
inline double paced_ceiling(const Options& options, double live_bytes) {
  return std::max(static_cast<double>(options.soft_heap), 1.75 * live_bytes);
}

}  // namespace tessera::runtime
