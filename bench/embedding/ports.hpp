// `trees` through the other two ways of using a heap.
#pragma once

#include "bench/workloads/workloads.hpp"

namespace tessera::bench {

void run_trees_in_c(Copy& copy, const Setting& setting);
void run_trees_compiled(Copy& copy, const Setting& setting);

}  // namespace tessera::bench
