// Summaries of a stream whose size does not grow with the stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tessera::report {

struct Tally {
  std::uint64_t count = 0;
  double total_ms = 0;
  double max_ms = 0;

  void add(double ms);
};

/// Text from a log, cut to a length that suits a table.
std::string_view label(std::string_view text);

/// Values by name. Only a damaged log has more names than fit; the rest share one entry.
template <typename Value>
class Named {
 public:
  Value& operator[](std::string_view name) {
    constexpr std::size_t most = 200;
    if (const auto found = values_.find(label(name)); found != values_.end()) return found->second;
    return values_[std::string(values_.size() < most ? label(name) : "(other)")];
  }
  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

 private:
  std::map<std::string, Value, std::less<>> values_;
};

/// Exact to the microsecond until there are too many distinct values, then to four digits.
class Distribution {
 public:
  static constexpr std::size_t most_exact_values = 200'000;

  void add(double ms);
  /// By nearest rank. There must be a value.
  [[nodiscard]] double percentile(double percent) const;

 private:
  std::unordered_map<std::int64_t, std::uint64_t> counts_;
  std::uint64_t size_ = 0;
  bool exact_ = true;
};

/// The least share of any window of one length that the program had to itself.
class MinimumUtilisation {
 public:
  explicit MinimumUtilisation(double window_ms) : window_ms_(window_ms) {}

  /// Pauses come in order of their ends.
  void add(double end_ms, double ms);
  [[nodiscard]] double window_ms() const { return window_ms_; }
  [[nodiscard]] double percent() const;

 private:
  struct Interval {
    double start;
    double end;
  };

  double window_ms_;
  std::deque<Interval> recent_;
  double recent_ms_ = 0;
  double worst_ms_ = 0;
};

struct Point {
  double x;
  double y;
};

/// Points in order of x. A long series keeps the lowest and highest point of each stretch of x, so
/// no spike is lost.
class Series {
 public:
  static constexpr std::size_t most_stretches = 1000;

  void add(Point point);
  [[nodiscard]] std::vector<Point> points() const;

 private:
  struct Stretch {
    Point low;
    Point high;
  };
  void place(Point point);

  std::vector<Stretch> stretches_;
  double width_ = 1e-4;
  double last_end_ = 0;
};

}  // namespace tessera::report
