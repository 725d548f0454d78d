#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/report/figures.hpp"

namespace tessera::report {

/// Sorts files, folders and standard input ("-") into logs, one for each process, and reads each in
/// order of time. Throws for a file that is no unified GC log, saying what it is instead.
std::vector<Figures> read_logs(std::span<const std::string> arguments);

}  // namespace tessera::report
