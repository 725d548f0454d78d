// The output of `compare`. Each function takes results from one Group.
#pragma once

#include <span>
#include <string>

#include "tools/compare/results.hpp"

namespace tessera::compare {

/// Such as "2 threads".
std::string threads_text(int threads);

void print_tables(std::span<const CaseResult> results);
void print_case_json(const CaseResult& result);
void print_means_json(std::span<const CaseResult> results);

}  // namespace tessera::compare
