#include "tools/compare/libgc/comparison.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "tools/cli/output.hpp"
#include "tools/compare/contender.hpp"
#include "tools/compare/libgc/runs.hpp"
#include "tools/compare/spread.hpp"
#include "tools/files/temporary_folder.hpp"
#include "tools/launch/library.hpp"

namespace tessera::compare::libgc {
namespace {

/// One table of the output.
struct Aspect {
  std::string key;
  std::string title;
  double Run::*figure;
  std::vector<Kind> kinds;
  int decimals;
  double scale = 1;
};

std::vector<Aspect> aspects() {
  const std::vector busy{Kind::small, Kind::large};
  return {
      {"wall_seconds", "wall time, s", &Run::seconds, busy, 2},
      {"cpu_seconds", "CPU time, s", &Run::cpu_seconds, busy, 2},
      {"large_stop_ms",
       "longest stop, over 100 MiB live, ms",
       &Run::longest_stop_ms,
       {Kind::large},
       1},
      {"large_step_ms",
       "longest step, over 100 MiB live, ms",
       &Run::longest_step_ms,
       {Kind::large},
       1},
      {"small_stop_ms", "longest stop, smaller heaps, ms", &Run::longest_stop_ms, {Kind::small}, 1},
      {"peak_mib", "peak memory, MiB", &Run::peak_mib, busy, 1},
      {"start_ms", "start-up, ms", &Run::seconds, {Kind::idle}, 2, 1000}};
}

/// Medians over the rounds. A round's runs are close in time, so a machine that drifts moves both.
struct Row {
  double boehm;
  double tessera;
  double ratio;
  double lowest_ratio;
  double highest_ratio;
};

Row row_for(const Aspect& aspect, std::span<const Round> rounds) {
  std::vector<double> boehm;
  std::vector<double> tessera;
  std::vector<double> ratios;
  for (const Round& round : rounds) {
    boehm.push_back(round.boehm.*aspect.figure * aspect.scale);
    tessera.push_back(round.tessera.*aspect.figure * aspect.scale);
    ratios.push_back(tessera.back() / boehm.back());
  }
  const auto [lowest, highest] = std::ranges::minmax(ratios);
  return {median_of(boehm), median_of(tessera), median_of(ratios), lowest, highest};
}

void print_aspect(const Aspect& aspect, std::span<const Runner> runners, bool json) {
  cli::Table table(
      {{aspect.title, cli::Align::left}, {"Boehm"}, {"Tessera"}, {"ratio"}, {"spread"}});
  const auto fixed = [](double value, int decimals) {
    return fmt::format("{:.{}f}", value, decimals);
  };
  double sum_of_logs = 0;
  std::int64_t count = 0;
  for (const Runner& runner : runners) {
    if (std::ranges::count(aspect.kinds, runner.program().kind) == 0) continue;
    const Row row = row_for(aspect, runner.rounds());
    sum_of_logs += std::log(row.ratio);
    ++count;
    table.add_row({runner.program().name(), fixed(row.boehm, aspect.decimals),
                   fixed(row.tessera, aspect.decimals), fixed(row.ratio, 2),
                   fixed(row.lowest_ratio, 2) + " to " + fixed(row.highest_ratio, 2)});
    if (!json) continue;
    cli::print_json_line({{"kind", "libgc"},
                          {"measure", aspect.key},
                          {"program", runner.program().name()},
                          {"boehm", row.boehm},
                          {"tessera", row.tessera},
                          {"ratio", row.ratio},
                          {"lowest_ratio", row.lowest_ratio},
                          {"highest_ratio", row.highest_ratio}});
  }
  if (count == 0) return;
  const double mean = std::exp(sum_of_logs / static_cast<double>(count));
  if (json) {
    cli::print_json_line(
        {{"kind", "libgc_mean"}, {"measure", aspect.key}, {"programs", count}, {"ratio", mean}});
    return;
  }
  table.add_row({"geometric mean", "", "", fixed(mean, 2)});
  fmt::print("{}\n", table.render());
}

}  // namespace

cli::ExitStatus compare(std::span<const std::string> names, std::size_t rounds, bool json) {
  const std::vector<Program> programs = programs_named(names);
  const std::filesystem::path library = launch::find_libgc();
  if (!exists(programs_folder() / "probe.so")) {
    throw std::runtime_error(programs_folder().string() + " was not built");
  }
  const files::TemporaryFolder folder;
  cli::Progress progress;
  std::vector<Runner> runners;
  bool has_failed = false;
  for (const Program& program : programs) {
    try {
      progress.show("compiling " + program.name());
      Runner runner(program, folder.path(), library);
      for (std::size_t round = 1; round <= rounds; ++round) {
        progress.show(fmt::format("{}: round {} of {}", program.name(), round, rounds));
        runner.run_round();
      }
      runners.push_back(std::move(runner));
    } catch (const Absent& why) {
      progress.clear();
      cli::print_diagnostic(fmt::format("skipping {}: {}", program.name(), why.what()));
    } catch (const RunFailed& failure) {
      progress.clear();
      cli::print_diagnostic(failure.what());
      has_failed = true;
    }
  }
  progress.clear();
  if (runners.empty()) return cli::ExitStatus::failure;
  for (const Aspect& aspect : aspects()) print_aspect(aspect, runners, json);
  if (!json) {
    fmt::print(
        "Medians of {} round{}, in which these programs' output was the same on both libraries.\n"
        "The spread is that of the rounds' ratios.\n",
        rounds, rounds == 1 ? "" : "s");
  }
  return has_failed ? cli::ExitStatus::failure : cli::ExitStatus::success;
}

}  // namespace tessera::compare::libgc
