#include "runtime/heap/large_area.hpp"

#include <algorithm>

namespace tessera::runtime {
namespace {

/// What first fit cannot need (see Views), up to eight times the heap.
std::size_t roomy_regions(const Geometry& geometry) {
  const std::size_t needed = (std::bit_width(geometry.frames - 1) + 2) * geometry.frames;
  return std::min(8 * geometry.frames, geometry.regions() - std::min(needed, geometry.regions()));
}

}  // namespace

LargeArea::LargeArea(Views& views, const FramePool& pool)
    : views_(views),
      pool_(pool),
      high_water_(views.geometry().frames),
      roomy_(
          static_cast<RegionIndex>(views.geometry().regions() - roomy_regions(views.geometry()))),
      roomy_taken_(divide_up(roomy_regions(views.geometry()), 64)) {}

std::optional<RegionIndex> LargeArea::map(std::span<const Frame> frames) {
  unmap_retired();
  const auto first = reserve(frames.size());
  if (first && !(open_tables({*first, frames.size()}) && views_.map_large(*first, frames))) {
    const std::scoped_lock unmapping(unmapping_);
    unmap(*first);
    return std::nullopt;
  }
  return first;
}

/// Outside the roomy part they stay open, from its start on, which takes the fewest mappings.
bool LargeArea::open_tables(Run run) {
  const Geometry& geometry = views_.geometry();
  const std::scoped_lock unmapping(unmapping_);
  return pool_.open_tables(
      {geometry.start(run.first < roomy_ ? static_cast<RegionIndex>(geometry.frames) : run.first),
       geometry.start(run.first + run.count)});
}

std::optional<RegionIndex> LargeArea::reserve(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  auto first = find_roomy(count);
  if (!first) first = find_first_fit(count);
  if (first) note(*runs_.insert(run_from(*first), {*first, count}), true);
  return first;
}

/// The place with the most room after it, when an object that is there already keeps half its own.
std::optional<RegionIndex> LargeArea::find_roomy(std::size_t count) const {
  Run best{roomy_, 0};
  RegionIndex gap = roomy_;
  const auto consider = [&](std::size_t end) {
    const RegionIndex first = gap == roomy_ ? gap : gap + (end - index(gap)) / 2;
    if (end - index(first) > best.count) best = {first, end - index(first)};
  };
  for (const Run& run : runs_) {
    if (run.first < roomy_) continue;
    consider(index(run.first));
    gap = run.first + run.count;
  }
  consider(views_.geometry().regions());
  // Objects that are apart take twice as many of the kernel's mappings, so their number is bounded.
  const std::size_t frames = views_.geometry().frames;
  if (best.count < std::clamp(2 * count, frames / 16, frames)) return std::nullopt;
  return best.first;
}

std::optional<RegionIndex> LargeArea::find_first_fit(std::size_t count) const {
  auto first = static_cast<RegionIndex>(views_.geometry().frames);
  for (auto next = runs_.begin(); next != runs_.end() && next->first < first + count; ++next) {
    first = next->first + next->count;
  }
  return first + count <= roomy_ ? std::optional(first) : std::nullopt;
}

bool LargeArea::widen(RegionIndex first, std::size_t count) {
  if (first < roomy_) return false;  // The bound on first fit is for objects that keep their size.
  unmap_retired();
  std::unique_lock lock(mutex_);
  const auto run = run_from(first);
  const auto next = std::next(run);
  if (index(first) + count >
      (next != runs_.end() ? index(next->first) : views_.geometry().regions())) {
    return false;
  }
  run->count = std::max(run->count, count);
  note(*run, true);
  lock.unlock();
  return open_tables({first, count});
}

os::Vector<LargeArea::Run>::iterator LargeArea::run_from(RegionIndex first) {
  return std::ranges::lower_bound(runs_, first, {}, &Run::first);
}

void LargeArea::note(Run run, bool taken) {
  if (run.first < roomy_) {
    high_water_ = std::max(high_water_.load(), index(run.first) + run.count);
    return;
  }
  for (std::size_t i = 0; i < run.count; ++i) {
    const std::size_t place = index(run.first + i) - index(roomy_);
    const std::uint64_t bit = std::uint64_t{1} << place % 64;
    std::atomic<std::uint64_t>& word = roomy_taken_[place / 64];
    taken ? word |= bit : word &= ~bit;
  }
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
  const auto run = run_from(first);
  const std::size_t count = run->count;
  const Geometry& geometry = views_.geometry();
  // The whole gap is closed, so that it is one mapping, and no page is left at an object's ends.
  const auto after = std::next(run);
  const Interval gap{
      geometry.start(run == runs_.begin() ? roomy_
                                          : std::max(roomy_, run[-1].first + run[-1].count)),
      after == runs_.end() ? Offset(geometry.view_bytes()) : geometry.start(after->first)};
  lock.unlock();

  views_.unmap_large(first, count);
  for (const SideMemory* table : pool_.tables()) {
    first < roomy_ ? table->discard({geometry.start(first), geometry.start(first + count)})
                   : table->close(gap);
  }

  lock.lock();
  note({first, count}, false);
  runs_.erase(run_from(first));
}

}  // namespace tessera::runtime
