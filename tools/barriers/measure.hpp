// The measurements. Each throws std::runtime_error if something that it runs fails.
#pragma once

#include <tessera/options.hpp>

#include "tools/barriers/results.hpp"
#include "tools/cli/output.hpp"

namespace tessera::costs {

struct Request {
  std::vector<trial::Variant> variants;  ///< With `none` first.
  std::vector<std::string> events;
  Options options;  ///< `counters` names the events.
  double seconds;
  bool counts_instructions;
  cli::Progress& progress;
};

/// An operation is one of the workload's steps.
Observations observe_workload(const std::string& name, const Request& request);

/// An operation is a whole run of `command_line`, whose program tessera_add_variants has built.
Observations observe_program(const std::vector<std::string>& command_line, const Request& request);

std::vector<CopyCost> measure_copying(const Request& request);
std::vector<StopTimes> measure_stopping(const Request& request);

}  // namespace tessera::costs
