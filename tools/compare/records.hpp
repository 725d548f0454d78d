// What `compare --json` prints.
#pragma once

#include "tools/compare/results.hpp"

namespace tessera::compare {

void print_case_json(const CaseResult& result);
void print_means_json(const Group& group);

}  // namespace tessera::compare
