#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/launch/supervisor.hpp"
#include "tools/report/figures.hpp"

namespace tessera::launch {

/// The lines of `--summary`, from the logs of a run's processes.
std::vector<std::string> summary_of(std::span<const report::Figures> logs, const Ending& ending);

}  // namespace tessera::launch
