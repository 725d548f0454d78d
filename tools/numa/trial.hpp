// One run at one point. Each adds a sample to `result`.
#pragma once

#include <string>
#include <vector>

#include "tools/numa/sweep.hpp"

namespace tessera::scaling {

void try_workload(const Host& host, const bench::Plan& plan, const Options& options,
                  Result& result);

/// `options` is laid over the program's own. "{threads}" in `argv` stands for their number.
void try_program(const Host& host, std::vector<std::string> argv, const std::string& options,
                 Result& result);

}  // namespace tessera::scaling
