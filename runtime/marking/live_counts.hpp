#pragma once

#include <cstdint>
#include <utility>

#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

/// Bytes of small objects found in each region, counted by each worker apart.
class LiveCounts {
 public:
  LiveCounts(const Geometry& geometry, std::size_t workers)
      : regions_(geometry.frames), counts_(workers) {}

  /// A worker's own counters, by region.
  std::uint32_t* of(WorkerId worker) {
    auto& counts = counts_[index(worker)];
    counts.resize(regions_);
    return counts.data();
  }

  /// After the job: returns a region's total and resets it.
  std::size_t take(RegionIndex region) {
    std::size_t total = 0;
    for (auto& counts : counts_) {
      if (index(region) < counts.size()) total += std::exchange(counts[index(region)], 0);
    }
    return total;
  }

 private:
  std::size_t regions_;
  os::Vector<os::Vector<std::uint32_t>> counts_;
};

}  // namespace tessera::runtime
