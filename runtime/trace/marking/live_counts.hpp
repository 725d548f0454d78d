#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime {

/// Bytes of small objects found in each region. Each worker counts apart, and adds its counts up
/// itself, so that what is left to do after the job does not grow with their number.
class LiveCounts {
 public:
  LiveCounts(const Geometry& geometry, std::size_t workers)
      : counts_(workers),
        helpers_total_(workers > 1 ? geometry.frames : 0),
        regions_(geometry.frames) {}

  /// A worker's own counters, by region.
  std::uint32_t* of(WorkerId worker) {
    auto& counts = counts_[index(worker)];
    counts.resize(regions_);
    return counts.data();
  }

  /// For each worker, as it leaves the job. It has counted only in the first `regions`.
  void add_up(WorkerId worker, std::size_t regions) {
    if (worker == WorkerId{}) return;
    auto& counts = counts_[index(worker)];
    for (std::size_t at = 0; at < regions; ++at) {
      // Relaxed: the end of the job publishes it.
      if (counts[at] != 0)
        std::atomic_ref(helpers_total_[at])
            .fetch_add(std::exchange(counts[at], 0), std::memory_order_relaxed);
    }
  }

  /// After the job: returns a region's total and resets it.
  std::size_t take(RegionIndex region) {
    const auto take_from = [&](os::ZeroedVector<std::uint32_t>& counts) -> std::size_t {
      return index(region) < counts.size() ? std::exchange(counts[index(region)], 0) : 0;
    };
    return take_from(counts_.front()) + take_from(helpers_total_);
  }

 private:
  os::Vector<os::ZeroedVector<std::uint32_t>> counts_;
  os::ZeroedVector<std::uint32_t> helpers_total_;
  std::size_t regions_;
};

}  // namespace tessera::runtime
