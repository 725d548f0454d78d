#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/heap/frame_pool.hpp"
#include "runtime/heap/views.hpp"

namespace tessera::runtime {

/// Hands out contiguous addresses, first fit, for objects of more than one region.
class LargeArea {
 public:
  LargeArea(Views& views, const FramePool& pool)
      : views_(views), pool_(pool), high_water_(views.geometry().frames) {}

  /// Returns the first of the regions that now show `frames`. Not for use in a pause.
  std::optional<RegionIndex> map(std::span<const Frame> frames);

  /// Notes that the object at `first` is dead. Its frames can be reused at once; its addresses
  /// wait for `unmap_retired`, since a pause makes no system call.
  void retire(RegionIndex first);
  void unmap_retired();

  /// No region at or after this one has ever been handed out.
  [[nodiscard]] std::size_t high_water() const { return high_water_; }

 private:
  struct Run {
    RegionIndex first;
    std::size_t count;
  };

  std::optional<RegionIndex> reserve(std::size_t count);
  void unmap(RegionIndex first);

  Views& views_;
  const FramePool& pool_;

  std::mutex unmapping_;  ///< Whoever takes this after a retirement sees those addresses free.
  std::mutex mutex_;      ///< Guards the vectors, and is never held across a system call.
  os::Vector<Run> runs_;  ///< In address order.
  os::Vector<RegionIndex> retired_;
  std::atomic<std::size_t> high_water_;
};

}  // namespace tessera::runtime
