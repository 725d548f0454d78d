#include "tools/barriers/command.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <tessera/errors.hpp>

#include "bench/harness/plan.hpp"
#include "os/write_tracker.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/telemetry/phase_counters.hpp"
#include "tools/barriers/children.hpp"
#include "tools/barriers/measure.hpp"
#include "tools/barriers/render.hpp"
#include "tools/html/page.hpp"

namespace tessera::costs {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t least_young = std::size_t{1} << 20;
constexpr std::size_t usual_young = std::size_t{32} << 20;

struct Arguments {
  Names operands;
  Names parts;
  Names variants;
  Names events;
  std::string program;
  std::string options;
  std::string html;
  double seconds = 10;
  bool instructions = false;
  bool json = false;
};

bool selects(const Names& names, std::string_view name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

template <class Table>
Names names_in(const Table& table) {
  Names names;
  names.reserve(table.size());
  for (const auto& each : table) names.emplace_back(each.name);
  return names;
}

/// Takes TESSERA_OPTIONS out of the environment, where it would override each measurement's own.
Options options_of(const Arguments& arguments) {
  Options options = Options::parse(arguments.options);
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet
  if (const char* text = std::getenv("TESSERA_OPTIONS")) options = Options::parse(text, options);
  ::unsetenv("TESSERA_OPTIONS");
  // NOLINTEND(concurrency-mt-unsafe)
  if (options.collector != Options().collector || options.barrier != Options().barrier) {
    throw cli::UsageError("each measurement chooses its own collector and barrier");
  }
  const std::string events = !arguments.events.empty()
                                 ? fmt::to_string(fmt::join(arguments.events, "+"))
                             : options.counters.empty() ? "on"
                                                        : options.counters;
  options.counters = "task-clock+page-faults+cycles+" + events;
  if (arguments.program.empty()) {
    if (options.young == 0) options.young = usual_young;
    if (options.young < least_young) throw cli::UsageError("option young must be at least 1M here");
  }
  return options;
}

/// Returns why the variant cannot run, if it cannot.
std::optional<std::string> obstacle_to(const trial::Variant& variant) try {
  if (variant.state == trial::State::kernel) {
    const os::WriteTracker probe;
  }
  return std::nullopt;
} catch (const std::system_error& error) {
  return error.what();
}

std::vector<trial::Variant> variants_of(const Arguments& arguments, Names& notes) {
  std::vector<trial::Variant> chosen;
  for (const trial::Variant& variant : trial::variants) {
    if (variant.name != "none" && !selects(arguments.variants, variant.name)) continue;
    const std::optional<std::string> obstacle = obstacle_to(variant);
    if (!obstacle) {
      chosen.push_back(variant);
    } else if (!arguments.variants.empty()) {
      throw std::runtime_error(fmt::format("variant {}: {}", variant.name, *obstacle));
    } else if (variant.state == trial::State::kernel) {
      notes.push_back(fmt::format("variant {}: {}", variant.name, *obstacle));
    }
  }
  return chosen;
}

void measure_parts(const Arguments& arguments, const Request& request, Results& results) {
  if (!arguments.program.empty()) {
    Names command_line = arguments.operands;
    command_line.insert(command_line.begin(), arguments.program);
    results.barriers = costs_of(std::filesystem::path(arguments.program).filename(),
                                observe_program(command_line, request));
    return;
  }
  const auto append = [&](const std::vector<BarrierCost>& costs) {
    results.barriers.insert(results.barriers.end(), costs.begin(), costs.end());
  };
  // Naming workloads or variants asks for those alone.
  const bool is_narrowed = !arguments.operands.empty() || !arguments.variants.empty();
  const Names parts = arguments.parts.empty() && is_narrowed ? Names{"barriers"} : arguments.parts;
  if (selects(parts, "barriers")) {
    for (const std::string& name : names_in(bench::workloads)) {
      if (selects(arguments.operands, name))
        append(costs_of(name, observe_workload(name, request)));
    }
    if (results.barriers.size() > request.variants.size())
      append(geometric_means(results.barriers));
  }
  if (selects(parts, "copying")) results.copies = measure_copying(request);
  if (selects(parts, "safepoints")) results.stops = measure_stopping(request);
}

void check_operands(const Arguments& arguments) {
  if (!arguments.program.empty()) {
    if (!arguments.parts.empty()) throw cli::UsageError("--parts does not go with --exec");
    return;
  }
  const Names known = names_in(bench::workloads);
  for (const std::string& name : arguments.operands) {
    if (!selects(known, name)) {
      throw cli::UsageError(
          fmt::format("'{}' is not a workload: they are {}", name, fmt::join(known, ", ")));
    }
  }
}

cli::ExitStatus run_barriers(const Arguments& arguments) try {
  check_operands(arguments);
  const Options options = options_of(arguments);
  const runtime::PhaseCounters probe(runtime::events_named(options.counters));
  Results results{.events = names_in(probe.events())};
  if (!probe.unavailable().empty()) results.notes.push_back("unavailable: " + probe.unavailable());
  cli::Progress progress;
  const Request request{variants_of(arguments, results.notes),
                        results.events,
                        options,
                        arguments.seconds,
                        arguments.instructions,
                        progress};
  // What would fail after minutes of measuring fails now.
  if (arguments.instructions) find_valgrind();
  if (!arguments.html.empty()) html::save(arguments.html, "");

  measure_parts(arguments, request, results);
  progress.clear();
  for (const std::string& note : results.notes) cli::print_diagnostic(note);
  fmt::print("{}", arguments.json ? render_json_lines(results) : render_tables(results));
  if (!arguments.html.empty()) html::save(arguments.html, render_page(results));
  return cli::ExitStatus::success;
} catch (const OptionError& error) {
  throw cli::UsageError(error.what());
}

}  // namespace

cli::Command command() {
  const auto given = std::make_shared<Arguments>();
  return {
      "barriers",
      "Measure what each barrier, poll and copy costs",
      {{"WORKLOAD", &given->operands,
        "The workloads (default: all); with --exec, the program's arguments"},
       {"--parts",
        &given->parts,
        "What to measure (default: all)",
        {},
        {"barriers", "copying", "safepoints"}},
       {"--variants",
        &given->variants,
        "What to compare with none (default: all)",
        {},
        names_in(trial::variants)},
       {"--seconds", cli::Seconds{&given->seconds}, "How long to time each workload for",
        cli::Range{0, 86'400}},
       {"--events", &given->events,
        "libpfm4's names of events to count, in place of the default set"},
       {"--instructions", &given->instructions, "Also count instructions exactly, with callgrind"},
       {"--exec", &given->program,
        "Compare the variants of this program, from tessera_add_variants"},
       {"--options", &given->options, "Heap options, such as young=4M"},
       {"--html", &given->html, "Also plot the results in this file"},
       {"--json", &given->json, "Print JSON lines"}},
      [given] { return run_barriers(*given); }};
}

}  // namespace tessera::costs
