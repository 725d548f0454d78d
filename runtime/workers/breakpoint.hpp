#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

namespace tessera::runtime {

/// Lets a test hold a collector's thread at a named point, so that a race can be placed.
template <class Point>
class Breakpoint {
 public:
  /// Holds the thread when it next reaches `point`, and lets it go from any other.
  void set(std::optional<Point> point) {
    const std::scoped_lock lock(mutex_);
    point_ = point;
    changed_.notify_all();
  }

  /// Returns once the thread is held at the point that is set.
  void await_held() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return held_at_ == point_; });
  }

  /// For the collector's thread, when it holds nothing that a pause needs.
  void reach(Point point) {
    std::unique_lock lock(mutex_);
    if (point_ != point) return;
    held_at_ = point;
    changed_.notify_all();
    changed_.wait(lock, [&] { return point_ != point; });
    held_at_.reset();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Point> point_;
  std::optional<Point> held_at_;
};

}  // namespace tessera::runtime
