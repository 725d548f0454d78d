#include "tools/bench/command.hpp"

#include <fmt/core.h>
#include <memory>
#include <tessera/errors.hpp>

#include "tools/bench/run.hpp"
#include "tools/bench/selection.hpp"
#include "tools/cli/output.hpp"

namespace tessera::bench {
namespace {

double mib(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

cli::Record record_of(const Plan& plan, const HeapRun& run) {
  const Measurement& measured = run.measurement;
  const Pauses pauses = run.pauses.value_or(Pauses{});
  const Seconds mutator = run.mutator_cpu.value_or(Seconds());
  const auto if_seen = [&](auto figure) { return run.pauses ? cli::JsonValue(figure) : nullptr; };
  return {
      {"workload", std::string(plan.spec().name)},
      {"collector", std::string(to_string(run.options.collector))},
      {"threads", plan.threads},
      {"heap_mib", mib(run.options.heap)},
      {"checksum", measured.checksum},
      {"steps", plan.timed_steps()},
      {"seconds", measured.wall.count()},
      {"cpu_seconds", measured.cpu.count()},
      {"mutator_cpu_seconds", if_seen(mutator.count())},
      {"collector_cpu_seconds", if_seen((measured.cpu - mutator).count())},
      {"pause_total_ms", if_seen(pauses.total.count())},
      {"step_p999_ms", measured.step_p999.count()},
      {"step_max_ms", measured.step_max.count()},
      {"pauses", if_seen(pauses.count)},
      {"pause_p99_ms", if_seen(pauses.p99.count())},
      {"pause_max_ms", if_seen(pauses.max.count())},
      {"full_collections", run.full_collections},
      {"marking_cycles", run.marking_cycles},
      {"paced_ms", run.paced.count()},
      {"allocated_mib", mib(run.allocated_bytes)},
      {"remembered_mib", mib(run.peak_remembered_bytes)},
      {"peak_rss_mib", run.peak_rss_bytes ? cli::JsonValue(mib(*run.peak_rss_bytes)) : nullptr},
  };
}

cli::Table empty_table() {
  return cli::Table({{"workload", cli::Align::left},
                     {"collector", cli::Align::left},
                     {"heap MiB"},
                     {"seconds"},
                     {"CPU s"},
                     {"pauses"},
                     {"full"},
                     {"paused ms"},
                     {"max pause"},
                     {"max step"},
                     {"RSS MiB"},
                     {"checksum"}});
}

std::vector<std::string> row_of(const Plan& plan, const HeapRun& run) {
  const Measurement& measured = run.measurement;
  return {
      std::string(plan.spec().name),
      std::string(to_string(run.options.collector)),
      fmt::format("{:.0f}", mib(run.options.heap)),
      fmt::format("{:.2f}", measured.wall.count()),
      fmt::format("{:.2f}", measured.cpu.count()),
      run.pauses ? std::to_string(run.pauses->count) : "-",
      std::to_string(run.full_collections),
      run.pauses ? fmt::format("{:.1f}", run.pauses->total.count()) : "-",
      run.pauses ? fmt::format("{:.1f}", run.pauses->max.count()) : "-",
      fmt::format("{:.1f}", measured.step_max.count()),
      run.peak_rss_bytes ? fmt::format("{:.0f}", mib(*run.peak_rss_bytes)) : "-",
      std::to_string(measured.checksum),
  };
}

/// Prints the rows that it has even if a workload fails.
cli::ExitStatus run_selection(const Selection& selection, double rate, Api api) {
  cli::Table table = empty_table();
  cli::Progress progress;
  std::size_t rows = 0;
  const auto print_table = [&] {
    progress.clear();
    if (rows > 0) table.print();
  };
  std::vector<Plan> plans = selection.plans();
  for (Plan& plan : plans) {
    plan.rate = rate;
    if (api != Api::cpp && plan.spec().name != "trees")
      throw cli::UsageError("--api c and --api compiled run only the workload trees");
  }
  for (const Plan& plan : plans) {
    const Options options = selection.heap_options(plan, selection.heap);
    progress.show(
        fmt::format("{} ({} of {})", plan.spec().name, &plan - plans.data() + 1, plans.size()));
    try {
      const HeapRun run = run_in_heap(plan, options, api);
      progress.clear();
      if (selection.json) {
        cli::print_json_line(record_of(plan, run));
      } else {
        table.add_row(row_of(plan, run));
        ++rows;
      }
    } catch (const OptionError& error) {
      print_table();
      throw cli::UsageError(error.what());
    } catch (const std::exception& error) {
      print_table();
      throw std::runtime_error(fmt::format("{}: {}", plan.spec().name, error.what()));
    }
  }
  print_table();
  return cli::ExitStatus::success;
}

}  // namespace

cli::Command command() {
  const auto selection = std::make_shared<Selection>();
  const auto rate = std::make_shared<double>(0);
  auto arguments = selection->arguments("tight, roomy (the default), a size such as 2G, or auto");
  arguments.push_back({"--rate", rate.get(),
                       "Steps a second for each copy; latency counts from when each was due",
                       cli::Range{Plan::min_rate, Plan::max_rate}});
  const auto api = std::make_shared<std::string>("cpp");
  arguments.push_back(
      {"--api", api.get(), "How trees uses the heap", {}, {"cpp", "c", "compiled"}});
  return {"bench", "Run the reference workloads", arguments, [selection, rate, api] {
            return run_selection(*selection, *rate,
                                 *api == "cpp" ? Api::cpp
                                 : *api == "c" ? Api::c
                                               : Api::compiled);
          }};
}

}  // namespace tessera::bench
