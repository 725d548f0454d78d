#include "tools/report/heap_account.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace tessera::report {
namespace {

std::optional<double> slope_of(std::span<const Point> points) {
  const auto size = static_cast<double>(points.size());
  Point mean{0, 0};
  for (const auto [x, y] : points) mean = {mean.x + x / size, mean.y + y / size};
  double covariance = 0;
  double variance = 0;
  for (const auto [x, y] : points) {
    covariance += (x - mean.x) * (y - mean.y);
    variance += (x - mean.x) * (x - mean.x);
  }
  if (points.size() < 3 || points.front().x == points.back().x) return {};
  return covariance / variance;
}

// Estimates hold floating garbage, so only their floor says much. Asking for two rises lets a
// program fill its caches and then level off.
bool floor_keeps_rising(std::span<const Point> points) {
  const std::size_t third = points.size() / 3;
  if (third < 2) return false;
  const auto floor = [](auto part) { return std::ranges::min(part, {}, &Point::y).y; };
  const auto rose = [](double from, double to) { return to >= from * 1.1 && to >= from + 2; };
  const double middle = floor(points.subspan(third, points.size() - 2 * third));
  return rose(floor(points.first(third)), middle) && rose(middle, floor(points.last(third)));
}

}  // namespace

void HeapAccount::on(const Pause& pause, double x) {
  if (!pause.heap) return;
  const HeapChange& heap = *pause.heap;
  if (pending_.promoted) {
    promote(*pending_.promoted);
  } else if (pause.kind == Pause::Kind::young) {
    if (pending_.old_growth) promote(*pending_.old_growth);
    if (pending_.old_regions && pending_.regions_before > 0) {
      // Rotation may have taken the header. A region is a power of two, and most are full.
      const double mean = std::max(1.0, heap.before / pending_.regions_before);
      promote(*pending_.old_regions *
              region_size_.value_or(std::exp2(std::round(std::log2(mean)))));
    }
  }
  // Tessera's sizes are whole regions, and its promotion exact.
  std::optional<double> old_freed;
  if (pending_.promoted && pending_.old_regions && pending_.regions_before > 0) {
    old_freed = *pending_.promoted - *pending_.old_regions * heap.before / pending_.regions_before;
  }
  estimate_live(estimates_.on(pause, old_freed, x));
  record(heap, heap.before - heap.after, x);
}

void HeapAccount::on(const Cycle& cycle, double x) {
  if (!cycle.heap) return;
  if (cycle.kind != Cycle::Kind::minor) estimate_live(Point{x, cycle.heap->after});
  record(cycle, x);
}

void HeapAccount::on(const Cycle& cycle, std::int64_t gc_id, double x) {
  if (!cycle.heap) return;
  estimates_.on_end(cycle, gc_id, pending_.reclaimed, x);
  record(cycle, x);
}

void HeapAccount::on(const CycleGeneration& generation, std::int64_t gc_id) {
  estimate_live(estimates_.on(generation, gc_id));
}

void HeapAccount::on(const Cleanup& cleanup, double x) {
  record(cleanup.heap, std::max(0.0, cleanup.heap.before - cleanup.heap.after), x);
  if (!cleanup.young_only) estimate_live(Point{x, cleanup.heap.after});
}

void HeapAccount::on(const HeapRow& row, double x) {
  switch (row.kind) {
    case HeapRow::Kind::promoted:
      return promote(row.last);
    case HeapRow::Kind::reclaimed:
      pending_.reclaimed = pending_.reclaimed.value_or(0) + row.last;
      return;
    case HeapRow::Kind::live:
      has_live_rows_ = true;
      // A major cycle marks both generations from one snapshot.
      if (row.generation == Generation::major_young) young_live_ = row.first;
      if (row.generation == Generation::old) add_live({x, young_live_ + row.first});
      if (row.generation == Generation::whole_heap) add_live({x, row.first});
  }
}

void HeapAccount::on(const Pretenured& born_old) {
  promote(born_old.size);
  if (previous_) allocated_ += born_old.size;
}

void HeapAccount::on(const Regions& regions) {
  pending_.regions_before += regions.before;
  if (regions.old) pending_.old_regions = regions.after - regions.before;
}

void HeapAccount::record(const HeapChange& change, double reclaimed, double x) {
  if (previous_) {
    allocated_ += std::max(0.0, change.after - previous_->y + reclaimed);
    allocating_span_ += x - previous_->x;
  }
  previous_ = {x, change.after};
  pending_ = {};
  used_.add({x, change.before});
  used_.add({x, change.after});
  if (change.capacity) capacity_ = change.capacity;
  if (capacity_) capacities_.add({x, *capacity_});
}

void HeapAccount::record(const Cycle& cycle, double x) {
  const HeapChange& heap = *cycle.heap;
  // The program allocates during a cycle, so the fall in use is only a lower bound.
  record(heap, pending_.reclaimed.value_or(std::max(0.0, heap.before - heap.after)), x);
}

void HeapAccount::estimate_live(std::optional<Point> estimate) {
  if (estimate && !has_live_rows_) add_live(*estimate);
}

void HeapAccount::add_live(Point point) {
  live_.add(point);
  stretch_live_.add(point);
}

void HeapAccount::promote(double size) { promoted_ = promoted_.value_or(0) + std::max(0.0, size); }

void HeapAccount::end_stretch() {
  estimate_live(std::exchange(estimates_, {}).last());
  std::vector<Point> points = std::exchange(stretch_live_, {}).points();
  if (points.size() >= longest_live_.size()) longest_live_ = std::move(points);
  pending_ = {};
  previous_.reset();
  young_live_ = 0;
}

std::optional<double> HeapAccount::allocation_rate() const {
  if (allocating_span_ <= 0) return {};
  return allocated_ / allocating_span_;
}

std::optional<LiveSet> HeapAccount::live_set() const {
  const std::vector<Point>& points = longest_live_;
  if (points.empty()) return {};
  return LiveSet{points.front().y,
                 points.back().y,
                 std::ranges::max(points, {}, &Point::y).y,
                 slope_of(points),
                 floor_keeps_rising(points),
                 has_live_rows_};
}

}  // namespace tessera::report
