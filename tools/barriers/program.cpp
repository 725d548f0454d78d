// Runs the variants of a user's program, and reads the mutators' counts from its heaps' logs.
#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <random>
#include <sstream>

#include "tools/barriers/children.hpp"
#include "tools/barriers/measure.hpp"
#include "tools/cli/command.hpp"

namespace tessera::costs {
namespace {

std::vector<std::string> command_for(std::vector<std::string> command_line,
                                     std::string_view build) {
  command_line.front().append(".").append(build);
  if (::access(command_line.front().c_str(), X_OK) != 0) {
    throw cli::UsageError(
        fmt::format("--exec: there is no program {}; build it with CMake's "
                    "tessera_add_variants",
                    command_line.front()));
  }
  command_line.front() = std::filesystem::absolute(command_line.front());
  return command_line;
}

/// Later options win, and those that are left at their defaults are the program's to choose.
cli::Environment environment_for(const Request& request, std::string_view overrides) {
  std::string changed;
  const std::string defaults = ',' + to_string(Options()) + ',';
  std::istringstream settings(to_string(request.options));
  for (std::string setting; std::getline(settings, setting, ',');) {
    if (defaults.find(',' + setting + ',') == std::string::npos) changed += setting + ',';
  }
  return {{"TESSERA_OPTIONS", fmt::format("{}collector=parallel,{}", changed, overrides)}};
}

std::string_view barrier_for(trial::State state) {
  using enum trial::State;
  return state == marking   ? "scan-marking"
         : state == flipped ? "scan-flipping"
         : state == kernel  ? "kernel"
                            : "scan";
}

/// The values of the NAME=VALUE pairs that follow `label`, if the line has it.
std::vector<Rate> rates_after(std::string_view label, const std::string& line) {
  std::vector<Rate> rates;
  const std::size_t at = line.find(label);
  std::istringstream pairs(at != std::string::npos ? line.substr(at + label.size()) : "");
  for (std::string pair; pairs >> pair;) {
    const std::string value = pair.substr(pair.rfind('=') + 1);
    const bool scaled = value.starts_with('~');
    rates.push_back(value == "unavailable" ? Rate{}
                                           : Rate{std::stod(value.substr(scaled ? 1 : 0)), scaled});
  }
  return rates;
}

void add_rates(std::vector<Rate>& sums, const std::vector<Rate>& rates) {
  if (sums.size() < rates.size()) sums.resize(rates.size(), {0});
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const bool known = sums[i].value && rates[i].value;
    sums[i] =
        known ? Rate{*sums[i].value + *rates[i].value, sums[i].scaled || rates[i].scaled} : Rate{};
  }
}

/// Adds one run to `observed`, whose rates are sums so far.
void run_variant(const std::vector<std::string>& command_line, std::string_view build,
                 const trial::Variant& variant, const Request& request, int round,
                 Observed& observed) {
  const Scratch logs;
  const std::vector<std::string> command = command_for(command_line, build);
  run_child(
      command.front(), command,
      environment_for(request, fmt::format("barrier={},log={},log-files=1000,log-size=1T",
                                           barrier_for(variant.state), logs.pattern("%p.log"))));
  std::vector<Rate> rates;
  for (const std::string& line : logs.lines()) {
    add_rates(rates, rates_after("] Total for mutator:", line));
    // Each heap's log has the whole process's paths so far.
    const std::vector<Rate> paths = rates_after("] Paths:", line);
    for (std::size_t i = 0; i < paths.size(); ++i) {
      observed.paths.at(i) = std::max(observed.paths.at(i), paths[i].value.value_or(0));
    }
  }
  if (rates.size() != request.events.size()) {
    throw std::runtime_error(
        command.front() +
        " logged no counts: it must make a Heap, and end by returning or by exit");
  }
  const auto rate_of = [&](std::string_view event) {
    return rates
        .at(static_cast<std::size_t>(std::ranges::find(request.events, event) -
                                     request.events.begin()))
        .value;
  };
  const std::optional<double> time = rate_of("task-clock");
  if (!time)
    throw std::runtime_error("--exec needs the event task-clock, which cannot be counted here");
  observed.nanoseconds[round] = *time;
  observed.page_faults = rate_of("page-faults");
  add_rates(observed.rates, rates);
}

/// With one worker a pause is all on the thread that asks for it, inside these two functions.
double count_run_instructions(const std::vector<std::string>& command_line,
                              const trial::Variant& variant, const Request& request) {
  std::vector<std::string> arguments = command_for(command_line, variant.build);
  const std::string program = arguments.front();
  arguments.insert(arguments.begin(),
                   {"--toggle-collect=tessera::runtime::ParallelCollector::on_pause()",
                    "--toggle-collect=tessera::runtime::ParallelCollector::collect(*)",
                    "--collect-atstart=yes"});
  // Valgrind has no userfaultfd, and the kernel's instructions are not counted anyway.
  const trial::State state =
      variant.state == trial::State::kernel ? trial::State::idle : variant.state;
  const std::string options = fmt::format("barrier={},workers=1,counters=off", barrier_for(state));
  return run_callgrind(program, arguments, environment_for(request, options)).instructions.at("");
}

}  // namespace

Observations observe_program(const std::vector<std::string>& command_line, const Request& request) {
  for (const trial::Variant& variant : request.variants) {
    command_for(command_line, variant.build);
    command_for(command_line, variant.counting_build());
  }
  Observations observations;
  std::map<std::pair<std::string_view, trial::State>, Observed> counted;
  for (const trial::Variant& variant : request.variants) {
    request.progress.show(fmt::format("{}: counting", variant.name));
    Observed& observed = observations[std::string(variant.name)];
    const std::string_view build = variant.counting_build();
    const auto [entry, is_new] = counted.try_emplace({build, variant.state});
    if (is_new) run_variant(command_line, build, variant, request, 0, entry->second);
    observed.paths = entry->second.paths;
    if (request.counts_instructions) {
      observed.instructions = count_run_instructions(command_line, variant, request);
    }
  }

  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(request.seconds);
  std::vector<trial::Variant> order = request.variants;
  std::minstd_rand random(1);
  int rounds = 0;
  for (; rounds < trial::least_rounds || Clock::now() < end; ++rounds) {
    std::ranges::shuffle(order, random);
    for (const trial::Variant& variant : order) {
      request.progress.show(fmt::format("round {}: {}", rounds + 1, variant.name));
      run_variant(command_line, variant.build, variant, request, rounds,
                  observations.find(variant.name)->second);
    }
  }
  for (auto& [name, observed] : observations) {
    for (Rate& rate : observed.rates) {
      if (rate.value) *rate.value /= rounds;
    }
  }
  return observations;
}

}  // namespace tessera::costs
