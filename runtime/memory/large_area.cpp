#include "runtime/memory/large_area.hpp"

#include <algorithm>

namespace tessera::runtime {
namespace {

/// What first fit cannot need (see Views), up to eight times the heap.
std::size_t roomy_regions(const Geometry& geometry) {
  const std::size_t needed =
      geometry.frames + std::bit_width(geometry.paid_frames - 1) * geometry.paid_frames;
  return std::min(8 * geometry.paid_frames,
                  geometry.regions() - std::min(needed, geometry.regions()));
}

/// Each opening can add two mappings to each side table, until the tables are next closed.
constexpr std::size_t most_openings = 128;

}  // namespace

LargeArea::LargeArea(Views& views, const FramePool& pool)
    : views_(views),
      pool_(pool),
      high_water_(views.geometry().frames),
      roomy_(
          static_cast<RegionIndex>(views.geometry().regions() - roomy_regions(views.geometry()))),
      roomy_taken_(divide_up(roomy_regions(views.geometry()), 64)),
      roomy_open_(roomy_regions(views.geometry())) {}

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
  const RegionIndex end = run.first + run.count;
  if (run.first < roomy_) {
    const Offset start = geometry.start(static_cast<RegionIndex>(geometry.frames));
    if (end > open_to_ && !pool_.open_tables({start, geometry.start(end)})) return false;
    open_to_ = std::max(open_to_, end);
    return true;
  }
  const auto flags =
      roomy_open_.begin() + static_cast<std::ptrdiff_t>(index(run.first) - index(roomy_));
  const auto count = static_cast<std::ptrdiff_t>(run.count);
  if (std::find(flags, flags + count, false) == flags + count) return true;
  if (++openings_since_closing_ > most_openings) close_gaps();
  if (!pool_.open_tables({geometry.start(run.first), geometry.start(end)})) return false;
  std::fill(flags, flags + count, true);
  return true;
}

void LargeArea::close_unused_tables() {
  const std::scoped_lock unmapping(unmapping_);
  close_gaps();
}

/// Each gap is closed whole, so that it is one mapping, and no page is left at an object's ends.
void LargeArea::close_gaps() {
  const Geometry& geometry = views_.geometry();
  const auto end = static_cast<RegionIndex>(geometry.regions());
  for (RegionIndex gap = roomy_; gap < end;) {
    std::unique_lock lock(mutex_);
    const Run next = run_from(gap) != runs_.end() ? *run_from(gap) : Run{end, 0};
    lock.unlock();
    for (const SideMemory* table : pool_.tables())
      table->close({geometry.start(gap), geometry.start(next.first)});
    for (; gap < next.first; gap = gap + 1) roomy_open_[index(gap) - index(roomy_)] = false;
    gap = next.first + next.count;
  }
  openings_since_closing_ = deaths_since_closing_ = 0;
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
  const std::size_t frames = views_.geometry().paid_frames;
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
  TESSERA_ASSERT("large-objects-have-runs", run != runs_.end() && run->first == first);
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
  const std::size_t count = run_from(first)->count;
  lock.unlock();

  views_.unmap_large(first, count);
  const Geometry& geometry = views_.geometry();
  for (const SideMemory* table : pool_.tables()) {
    table->discard({geometry.start(first), geometry.start(first + count)});
  }
  if (first >= roomy_) ++deaths_since_closing_;

  lock.lock();
  note({first, count}, false);
  runs_.erase(run_from(first));
}

}  // namespace tessera::runtime
