// What `compare` prints for people.
#pragma once

#include <string>

#include "tools/compare/results.hpp"

namespace tessera::compare {

/// Every contender's figures, each workload's ratios, and their means, within 120 columns.
std::string tables_of(const Group& group);

}  // namespace tessera::compare
