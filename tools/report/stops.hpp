// Counts the times that the program was stopped. A pause is held back until the next lines have
// been seen: it may prove to be inside another, and its safepoint may say more about it.
#pragma once

#include <deque>

#include "tools/report/events.hpp"
#include "tools/report/figures.hpp"

namespace tessera::report {

struct Stop {
  /// In the log's words.
  LongPause pause;
  Pause::Kind kind;
  /// Its end on the timeline.
  double x;
};

class Stops {
 public:
  /// Returns whether this pause encloses full collections that were logged before it. They are one
  /// stop, and a full one.
  bool add(Stop stop, Figures& figures);
  void add(const Safepoint& safepoint, const Moment& end, double x, Figures& figures);
  void flush(Figures& figures);

 private:
  std::deque<Stop> held_;
};

}  // namespace tessera::report
