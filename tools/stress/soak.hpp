// Many short runs of the stress model in one process, over random options and seeds.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "tools/stress/footprint.hpp"
#include "tools/stress/run.hpp"

namespace tessera::stress {

struct SoakOutcome {
  std::uint64_t rounds = 0;
  std::uint64_t operations = 0;
  std::uint64_t pauses = 0;
  std::chrono::duration<double> time{};
  std::vector<Trend> trends;
};

/// Rounds alternate between a new heap and one that lasts throughout. Time for which the process is
/// stopped does not count. Calls `on_round` before each. Throws what `run` does, and aborts if a
/// round hangs.
SoakOutcome soak(CollectorKind collector, std::uint64_t seed, std::chrono::duration<double> time,
                 const std::function<void(const Plan&, const Options&)>& on_round);

}  // namespace tessera::stress
