#pragma once

#include <algorithm>

#include "os/clock.hpp"
#include "os/metadata.hpp"

namespace tessera::runtime::regional {

/// Spaces pauses so that they take at most `goal` of any window twice as long: a minimum mutator
/// utilisation of one half.
class PauseSpacing {
 public:
  explicit PauseSpacing(os::Duration goal) : goal_(goal) {}

  void record(os::Instant start, os::Instant end) {
    while (!pauses_.empty() && pauses_.front().end < end - 2 * goal_) pauses_.pop_front();
    // Several collections may share a pause.
    pauses_.push_back({pauses_.empty() ? start : std::max(start, pauses_.back().end), end});
  }

  /// The first moment from `now` at which a pause of `length` fits.
  [[nodiscard]] os::Instant earliest(os::Instant now, os::Duration length) const {
    length = std::min(length, goal_);
    os::Duration spare = goal_ - length;
    for (auto pause = pauses_.rbegin(); pause != pauses_.rend(); ++pause) {
      // The window that ends with the new pause may reach only so far back into this one.
      if (pause->end - pause->start > spare)
        return std::max(now, pause->end - spare + 2 * goal_ - length);
      spare -= pause->end - pause->start;
    }
    return now;
  }

 private:
  struct Span {
    os::Instant start;
    os::Instant end;
  };

  os::Duration goal_;
  os::Deque<Span> pauses_;
};

}  // namespace tessera::runtime::regional
