// The workloads' worst step, beside what the same loop sees when it allocates nothing.
#pragma once

#include "tools/bench/selection.hpp"
#include "tools/compare/server/report.hpp"

namespace tessera::compare {

/// Runs each workload in a roomy and a tight heap, in a new process each time. Throws RunFailed.
void compare_steps(const bench::Selection& selection, std::size_t rounds, ServerReport& report);

}  // namespace tessera::compare
