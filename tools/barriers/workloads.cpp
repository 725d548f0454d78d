// Has tessera-trial run a workload, and reads what it prints; see bench/barriers/main.cpp.
#include <fmt/format.h>

#include <set>
#include <sstream>

#include "tools/barriers/children.hpp"
#include "tools/barriers/measure.hpp"

namespace tessera::costs {
namespace {

std::vector<std::string> trial_command(const std::string& mode, const std::string& workload,
                                       const Request& request) {
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("tessera-trial");
  if (!exists(program)) {
    throw std::runtime_error(program.string() + " was not built; it needs GCC and no sanitizer");
  }
  std::vector<std::string> command_line{program, mode, workload, fmt::to_string(request.seconds),
                                        to_string(request.options)};
  for (const trial::Variant& variant : request.variants) command_line.emplace_back(variant.name);
  return command_line;
}

Observations read_timing(const std::string& output) {
  Observations observations;
  std::istringstream words(output);
  for (std::string kind, variant; words >> kind >> variant;) {
    Observed& observed = observations[variant];
    if (kind == "time") {
      int round = 0;
      words >> round;
      words >> observed.nanoseconds[round];
    } else if (kind == "count") {
      Rate& rate = observed.rates.emplace_back();
      words >> rate.scaled >> rate.value.emplace();
      if (*rate.value < 0) rate.value.reset();
    } else {
      words >> observed.page_faults.emplace();
      for (double& count : observed.paths) words >> count;
    }
  }
  return observations;
}

void count_step_instructions(const std::string& name, const Request& request,
                             Observations& observations) {
  std::vector<std::string> arguments = trial_command("instructions", name, request);
  arguments.insert(arguments.begin(), {"--instr-atstart=no", "--collect-atstart=no"});
  const Callgrind run = run_callgrind(name, arguments);
  std::istringstream words(run.output);
  std::set<std::int64_t> checksums;
  double steps = 0;
  std::int64_t checksum = 0;
  for (std::string kind, variant; words >> kind >> variant >> steps >> checksum;) {
    observations.at(variant).instructions = run.instructions.at(variant) / steps;
    if (trial::variant_named(variant).state != trial::State::flipped) checksums.insert(checksum);
  }
  if (checksums.size() != 1) throw std::runtime_error(name + ": the variants' checksums differ");
}

}  // namespace

Observations observe_workload(const std::string& name, const Request& request) {
  request.progress.show(name + ": timing");
  Observations observations = read_timing(run_child(name, trial_command("time", name, request)));
  if (request.counts_instructions) {
    request.progress.show(name + ": counting instructions");
    count_step_instructions(name, request, observations);
  }
  return observations;
}

}  // namespace tessera::costs
