#include "tools/compare/libgc/runs.hpp"

#include <fmt/core.h>
#include <chrono>
#include <sstream>
#include <utility>

#include "tools/cli/process.hpp"
#include "tools/compare/contender.hpp"
#include "tools/compare/spread.hpp"
#include "tools/launch/library.hpp"

namespace tessera::compare::libgc {
namespace {

/// One start takes a few milliseconds, so a round is the median of this many.
constexpr int starts_in_a_round = 21;

/// What follows `label` on its line.
std::istringstream after(const std::string& label, const std::string& text) {
  const std::size_t at = text.rfind(label);
  if (at == std::string::npos) throw RunFailed(fmt::format("it did not print '{}'", label));
  const std::size_t start = at + label.size();
  return std::istringstream(text.substr(start, text.find('\n', start) - start));
}

/// Returns the library that the probe found.
std::filesystem::path read_probe(const std::string& text, Run& run) {
  std::istringstream line = after("libgc probe:", text);
  double stop_ns = 0;
  double peak_kib = 0;
  double cpu_ns = 0;
  std::string library;
  std::getline(line >> stop_ns >> peak_kib >> cpu_ns >> std::ws, library);
  if (stop_ns == 0) throw RunFailed("the probe saw no collection");
  run.longest_stop_ms = stop_ns / 1e6;
  run.peak_mib = peak_kib / 1024;
  run.cpu_seconds = cpu_ns / 1e9;
  return library;
}

}  // namespace

Runner::Runner(const Program& program, const std::filesystem::path& folder,
               std::filesystem::path library)
    : program_(program), command_line_(prepare(program, folder)), library_(std::move(library)) {}

void Runner::run_round() {
  if (program_.kind != Kind::idle) {
    rounds_.push_back(run_both(rounds_.size() % 2 == 1));
    return;
  }
  std::vector<double> boehm;
  std::vector<double> tessera;
  for (int start = 0; start < starts_in_a_round; ++start) {
    const Round both = run_both(start % 2 == 1);
    boehm.push_back(both.boehm.seconds);
    tessera.push_back(both.tessera.seconds);
  }
  rounds_.push_back({{median_of(boehm)}, {median_of(tessera)}});
}

Round Runner::run_both(bool tessera_first) {
  Round round;
  for (const bool on_tessera : {tessera_first, !tessera_first}) {
    try {
      (on_tessera ? round.tessera : round.boehm) = run(on_tessera);
    } catch (const RunFailed& failure) {
      throw RunFailed(fmt::format("{} on {}: {}", program_.name(), on_tessera ? "Tessera" : "Boehm",
                                  failure.what()));
    }
  }
  return round;
}

Run Runner::run(bool on_tessera) {
  const bool is_probed = program_.kind != Kind::idle;
  cli::Environment variables = on_tessera ? launch::selecting(library_) : cli::Environment();
  if (is_probed) {
    variables.try_emplace("LD_PRELOAD", cli::variable("LD_PRELOAD")).first->second +=
        ':' + (programs_folder() / "probe.so").string();
  }
  const auto start = std::chrono::steady_clock::now();
  const cli::ProcessResult result = cli::run_process(command_line_, variables);
  Run run{std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};

  if (result.status != 0) {
    throw RunFailed(
        fmt::format("status {}: {}", result.status, result.err.substr(0, result.err.find('\n'))));
  }
  if (!output_) output_ = result.out;
  if (result.out != *output_) throw RunFailed("its output differs from the first run's, on Boehm");
  if (!is_probed) return run;
  if (const auto used = read_probe(result.err, run); equivalent(used, library_) != on_tessera) {
    throw RunFailed("it used " + used.string());
  }
  if (program_.kind == Kind::large) after("longest step:", result.err) >> run.longest_step_ms;
  return run;
}

}  // namespace tessera::compare::libgc
