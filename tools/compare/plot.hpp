// Figures against heap size. Every case must have its heap as a multiple of the live set.
#pragma once

#include <span>
#include <string>

#include "tools/compare/results.hpp"

namespace tessera::compare {

/// Time, CPU time and worst step: their geometric means, then each workload's.
std::string sweep_page(std::span<const Group> groups);

/// The geometric mean of time, with the first group's number of threads.
std::string sweep_picture(std::span<const Group> groups);

}  // namespace tessera::compare
