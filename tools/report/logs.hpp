#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/report/figures.hpp"

namespace tessera::report {

/// Sorts the files ("-" is standard input) into logs, a rotated set being one, and reads each in
/// order of time. Throws for a log that is no unified GC log, saying what it is instead.
std::vector<Figures> read_logs(std::span<const std::string> paths);

}  // namespace tessera::report
