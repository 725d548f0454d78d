#include "runtime/heap/large_area.hpp"

#include <algorithm>

namespace tessera::runtime {

std::optional<RegionIndex> LargeArea::map(std::span<const Frame> frames) {
  unmap_retired();
  const auto first = reserve(frames.size());
  if (first && !views_.map_large(*first, frames)) {
    unmap(*first);
    return std::nullopt;
  }
  return first;
}

std::optional<RegionIndex> LargeArea::reserve(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  auto first = static_cast<RegionIndex>(views_.geometry().frames);
  auto next = runs_.begin();
  for (; next != runs_.end() && next->first < first + count; ++next) {
    first = next->first + next->count;
  }
  if (index(first) + count > views_.geometry().regions()) return std::nullopt;
  runs_.insert(next, {first, count});
  high_water_ = std::max(high_water_.load(), index(first) + count);
  return first;
}

void LargeArea::retire(RegionIndex first) {
  const std::scoped_lock lock(mutex_);
  retired_.push_back(first);
}

void LargeArea::unmap_retired() {
  const std::scoped_lock unmapping(unmapping_);
  os::Vector<RegionIndex> retired;
  {
    const std::scoped_lock lock(mutex_);
    retired.swap(retired_);
  }
  for (const RegionIndex first : retired) unmap(first);
}

void LargeArea::unmap(RegionIndex first) {
  std::unique_lock lock(mutex_);
  const auto find = [&] { return std::ranges::lower_bound(runs_, first, {}, &Run::first); };
  const std::size_t count = find()->count;
  lock.unlock();

  views_.unmap_large(first, count);
  const Geometry& geometry = views_.geometry();
  for (const SideMemory* table : pool_.tables()) {
    table->discard({geometry.start(first), geometry.start(first + count)});
  }

  lock.lock();
  runs_.erase(find());
}

}  // namespace tessera::runtime
