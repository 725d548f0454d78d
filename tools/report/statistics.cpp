#include "tools/report/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tessera::report {
namespace {

std::int64_t four_digits(std::int64_t value) {
  std::int64_t unit = 1;
  while (value >= 10'000 * unit) unit *= 10;
  return value - value % unit;
}

}  // namespace

void Tally::add(double ms) {
  ++count;
  total_ms += ms;
  max_ms = std::max(max_ms, ms);
}

std::string_view label(std::string_view text) { return text.substr(0, 80); }

void Distribution::add(double ms) {
  const std::int64_t microseconds = std::llround(ms * 1e3);
  ++counts_[exact_ ? microseconds : four_digits(microseconds)];
  ++size_;
  if (exact_ && counts_.size() > most_exact_values) {
    exact_ = false;
    for (const auto& [value, count] : std::exchange(counts_, {})) {
      counts_[four_digits(value)] += count;
    }
  }
}

double Distribution::percentile(double percent) const {
  std::vector<std::pair<std::int64_t, std::uint64_t>> sorted(counts_.begin(), counts_.end());
  std::ranges::sort(sorted);
  // In integers, because 99.9% of 1000 is just over 999 in floating point.
  const auto per_million = static_cast<std::uint64_t>(std::llround(percent * 1e4));
  const std::uint64_t rank = (size_ * per_million + 999'999) / 1'000'000;
  auto at = sorted.begin();
  for (std::uint64_t seen = at->second; seen < rank; seen += at->second) ++at;
  return static_cast<double>(at->first) / 1e3;
}

// Some worst window ends where a pause ends: sliding a window's end forward through a pause, or
// back through a gap, never lessens the pause time inside it.
void MinimumUtilisation::add(double end_ms, double ms) {
  // Stamps are rounded, so pauses can seem to overlap. Joining them keeps their length. Closing
  // tiny gaps too bounds the queue.
  constexpr double least_gap_ms = 0.01;
  if (!recent_.empty() && end_ms - ms < recent_.back().end + least_gap_ms) {
    recent_.back().end += ms;
  } else {
    recent_.push_back({end_ms - ms, end_ms});
  }
  recent_ms_ += ms;
  const double opens = recent_.back().end - window_ms_;
  for (; recent_.front().end < opens; recent_.pop_front()) {
    recent_ms_ -= recent_.front().end - recent_.front().start;
  }
  worst_ms_ = std::max(worst_ms_, recent_ms_ - std::max(0.0, opens - recent_.front().start));
}

double MinimumUtilisation::percent() const {
  return std::max(0.0, 100 * (1 - worst_ms_ / window_ms_));
}

void Series::place(Point point) {
  if (stretches_.empty() || point.x > last_end_) {
    last_end_ = (std::floor(point.x / width_) + 1) * width_;
    stretches_.push_back({point, point});
  }
  Stretch& last = stretches_.back();
  if (point.y < last.low.y) last.low = point;
  if (point.y > last.high.y) last.high = point;
}

void Series::add(Point point) {
  place(point);
  while (stretches_.size() > most_stretches) {
    const std::vector<Point> kept = points();
    stretches_.clear();
    width_ *= 2;
    for (const Point each : kept) place(each);
  }
}

std::vector<Point> Series::points() const {
  std::vector<Point> points;
  for (const auto& [low, high] : stretches_) {
    // At one instant the high point is the heap before a collection, and so comes first.
    const bool low_first = low.x < high.x;
    points.push_back(low_first ? low : high);
    if (low.y < high.y) points.push_back(low_first ? high : low);
  }
  return points;
}

}  // namespace tessera::report
