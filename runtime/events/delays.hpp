// The causes by which lost time is counted.
#pragma once

#include <array>
#include <string_view>

#include "os/clock.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

using Delay = os::Duration Delays::*;

struct DelayCause {
  Delay member;
  std::string_view name;
};

inline constexpr std::array<DelayCause, 6> delay_causes{{{&Delays::pacing, "pacing"},
                                                         {&Delays::helping, "helping"},
                                                         {&Delays::waiting, "waiting"},
                                                         {&Delays::committing, "committing"},
                                                         {&Delays::barriers, "barriers"},
                                                         {&Delays::safepoints, "safepoints"}}};

inline os::Duration total_of(const Delays& delays) {
  os::Duration total{};
  for (const DelayCause& cause : delay_causes) total += delays.*cause.member;
  return total;
}

/// The part that comes of allocating faster than memory is freed.
inline os::Duration held_back_of(const Delays& delays) {
  return delays.pacing + delays.helping + delays.waiting;
}

}  // namespace tessera::runtime
