#pragma once

#include <algorithm>
#include <optional>

namespace tessera::report {

/// Lays the unbroken stretches of a log end to end, so that time between runs counts for nothing.
class Timeline {
 public:
  /// The most that threads racing to write their lines could explain.
  static constexpr double most_disorder_seconds = 0.5;

  [[nodiscard]] bool steps_back(double stamp) const {
    return last_ && stamp < *last_ - most_disorder_seconds;
  }
  [[nodiscard]] bool is_after(double stamp) const { return last_ && stamp < *last_; }

  /// Where the stretch has begun already, does nothing. The first one keeps its uptimes.
  void begin(double stamp, bool is_uptime) {
    if (last_) return;
    if (!start_) now_ = *(start_ = is_uptime ? stamp : 0);
    offset_ = now_ - stamp;
    last_ = stamp;
  }
  void advance(double stamp) {
    last_ = std::max(last_.value_or(stamp), stamp);
    now_ = *last_ + offset_;
  }
  /// Moves the start back, for a log that opens with the line that ends a pause.
  void include(double seconds_before_now) {
    if (start_) start_ = std::min(*start_, now_ - seconds_before_now);
  }
  void end_stretch() { last_.reset(); }

  [[nodiscard]] bool timed() const { return start_.has_value(); }
  [[nodiscard]] double now() const { return now_; }
  [[nodiscard]] double elapsed() const { return now_ - start_.value_or(now_); }

 private:
  std::optional<double> start_;
  std::optional<double> last_;
  double offset_ = 0;
  double now_ = 0;
};

}  // namespace tessera::report
