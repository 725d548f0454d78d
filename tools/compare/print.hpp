// The output of `compare`. Each function takes the results for one heap size.
#pragma once

#include <span>

#include "tools/compare/results.hpp"

namespace tessera::compare {

void print_table(std::span<const CaseResult> results);
void print_case_json(const CaseResult& result);
void print_means_json(std::span<const CaseResult> results);

}  // namespace tessera::compare
