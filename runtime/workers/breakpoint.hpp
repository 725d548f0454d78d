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

  /// For the collector's thread, when it holds nothing that a pause needs: waits while it is held.
  void reach(Point point) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !note(point); });
  }

  /// For a thread that has other work meanwhile: returns whether it must not go past `point` yet.
  [[nodiscard]] bool holds_at(Point point) {
    const std::scoped_lock lock(mutex_);
    return note(point);
  }

 private:
  bool note(Point point) {
    held_at_ = point_ == point ? point_ : std::nullopt;
    if (held_at_) changed_.notify_all();
    return held_at_.has_value();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Point> point_;
  std::optional<Point> held_at_;
};

}  // namespace tessera::runtime
