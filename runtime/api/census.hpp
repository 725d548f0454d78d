#pragma once

#include <vector>

#include "runtime/threads/mutator/mutator_thread.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

/// Counts the live objects in one pause. `thread` is running.
std::vector<TypeCount> take_census(MutatorThread& thread);

}  // namespace tessera::runtime
