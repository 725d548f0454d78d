// The square-root rule for a heap's size.
//
// A heap with `spare` bytes beyond its live data collects once for each `spare` that is allocated.
// So it spends the share `in_flight / spare` of its time collecting, where `in_flight` is what the
// program allocates in the time that one collection takes. Adding the cost of the memory to that,
// and taking the least of the sum, gives a `spare` that goes by the square root of `in_flight`.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// Memory is weighed against the whole process's, which is taken to be the live data and this.
inline constexpr double process_bytes = 16 * mib;

struct RoomRule {
  /// Spare room of this many times the process's memory is held to cost as much as all of the time.
  double time_price;
  // The bounds, as shares of the live data.
  double least_share;
  double most_share;
};

/// How much room a heap should have beyond its `live` data. That and `in_flight` are in bytes.
inline double spare_room(double live, double in_flight, RoomRule rule) {
  return std::clamp(std::sqrt(rule.time_price * (live + process_bytes) * in_flight),
                    rule.least_share * live, rule.most_share * live);
}

}  // namespace tessera::runtime
