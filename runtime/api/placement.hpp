#pragma once

#include "runtime/threads/mutator/mutator_thread.hpp"
#include "tessera/numa.hpp"

namespace tessera::runtime {

NumaStatistics numa_statistics(const Runtime& runtime);

/// Traces the heap in a pause, and asks the kernel where each object's pages are.
Placement survey_placement(MutatorThread& thread);

}  // namespace tessera::runtime
