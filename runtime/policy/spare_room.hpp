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

/// Spare room of this many times the live data is held to cost as much as all of the time.
inline constexpr double usual_time_price = 16;

/// How much room a heap should have beyond its `live` data. Both arguments are in bytes.
inline double spare_room(double live, double in_flight, double time_price = usual_time_price) {
  constexpr double process_bytes = 16 * mib;  // Memory is weighed against the whole process's.
  constexpr double least_share = 1.0 / 5;     // Of the live data. Fragments take about half of it.
  constexpr double most_share = 3;            // More buys little time for its memory.
  return std::clamp(std::sqrt(time_price * (live + process_bytes) * in_flight), least_share * live,
                    most_share * live);
}

}  // namespace tessera::runtime
