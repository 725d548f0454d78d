#include "tools/compare/print.hpp"

#include <fmt/core.h>

#include "tools/cli/output.hpp"

namespace tessera::compare {
namespace {

double heap_mib(const Case& work) { return static_cast<double>(work.options.heap) / (1 << 20); }

cli::JsonValue or_null(std::optional<double> value) {
  return value ? cli::JsonValue(*value) : nullptr;
}
std::string or_dash(std::optional<double> value) {
  return value ? fmt::format("{:.2f}", *value) : "-";
}

std::string title_of(std::span<const CaseResult> results, std::size_t contender) {
  for (const CaseResult& result : results) {
    const Series& series = result.series[contender];
    if (!series.samples.empty() && !series.samples.front().version.empty()) {
      return series.contender + ' ' + series.samples.front().version;
    }
  }
  return results.front().series[contender].contender;
}

std::vector<std::string> row_of(const CaseResult& result) {
  std::vector<std::string> row{std::string(result.work.plan.spec().name),
                               fmt::format("{:.0f}", heap_mib(result.work))};
  for (std::size_t i = 0; i < result.series.size(); ++i) {
    const Series& series = result.series[i];
    row.push_back(series.samples.empty()
                      ? "fails"
                      : fmt::format("{:.2f} / {:5.1f}", median(series, &Sample::seconds),
                                    median(series, &Sample::step_max_ms)));
    if (i > 0) row.push_back(or_dash(ratio(result, i, &Sample::seconds)));
  }
  return row;
}

std::vector<std::string> means_row(const std::string& title, std::span<const CaseResult> results,
                                   Figure figure) {
  std::vector<std::string> row{title, "", ""};
  for (std::size_t peer = 1; peer < results.front().series.size(); ++peer) {
    const Mean mean = geometric_mean(results, peer, figure);
    std::string& note = row.emplace_back();
    if (mean.worst) note = fmt::format("worst {:.2f} {}", *mean.worst, mean.worst_workload);
    if (mean.cases != results.size())
      note += fmt::format(" ({} of {})", mean.cases, results.size());
    row.push_back(or_dash(mean.value));
  }
  return row;
}

void print_times(std::span<const CaseResult> results) {
  const Case& work = results.front().work;
  const std::size_t contenders = results.front().series.size();
  std::vector<cli::Column> columns{
      {"workload", cli::Align::left}, {"heap MiB"}, {tessera_title(work)}};
  for (std::size_t peer = 1; peer < contenders; ++peer) {
    columns.insert(columns.end(), {{title_of(results, peer)}, {"ratio"}});
  }
  cli::Table table(columns);
  for (const CaseResult& result : results) table.add_row(row_of(result));
  if (contenders > 1) {
    table.add_row(means_row("geomean", results, &Sample::seconds));
    table.add_row(means_row("geomean, CPU", results, &Sample::cpu_seconds));
  }
  fmt::print(
      "Heap {}, {}: median seconds / worst step in ms. A ratio is Tessera's time over the "
      "peer's.\n",
      cli::printable(work.heap_name), threads_text(work.plan.threads));
  table.print();
}

std::string cpu_cell(const Series& series) {
  if (series.samples.empty()) return "fails";
  const std::optional<double> mutator = median(series, &Sample::mutator_cpu_seconds);
  const std::optional<double> collector = median(series, &Sample::collector_cpu_seconds);
  return mutator && collector ? fmt::format("{:.2f} + {:.2f}", *mutator, *collector)
                              : fmt::format("{:.2f}", median(series, &Sample::cpu_seconds));
}

void print_cpu_times(std::span<const CaseResult> results) {
  std::vector<cli::Column> columns{{"workload", cli::Align::left},
                                   {tessera_title(results.front().work)}};
  for (const Series& peer : std::span(results.front().series).subspan(1)) {
    columns.push_back({peer.contender});
  }
  cli::Table table(columns);
  for (const CaseResult& result : results) {
    std::vector<std::string> row{std::string(result.work.plan.spec().name)};
    for (const Series& series : result.series) row.push_back(cpu_cell(series));
    table.add_row(row);
  }
  fmt::print("Median CPU seconds: mutator + collector.\n");
  table.print();
}

}  // namespace

std::string threads_text(int threads) {
  return fmt::format("{} thread{}", threads, threads == 1 ? "" : "s");
}

void print_tables(std::span<const CaseResult> results) {
  print_times(results);
  fmt::print("\n");
  print_cpu_times(results);
  cli::flush_output();
}

void print_case_json(const CaseResult& result) {
  const Case& work = result.work;
  for (std::size_t i = 0; i < result.series.size(); ++i) {
    const Series& series = result.series[i];
    cli::Record record{{"kind", series.samples.empty() ? "failure" : "result"},
                       {"workload", std::string(work.plan.spec().name)},
                       {"heap", work.heap_name},
                       {"heap_mib", heap_mib(work)},
                       {"heap_multiple", or_null(work.heap_multiple)},
                       {"collector", std::string(to_string(work.options.collector))},
                       {"threads", work.plan.threads},
                       {"contender", series.contender}};
    if (series.samples.empty()) {
      record.emplace_back("reason", series.failure);
    } else {
      record.insert(
          record.end(),
          {{"checksum", series.samples.front().checksum},
           {"seconds", median(series, &Sample::seconds)},
           {"cpu_seconds", median(series, &Sample::cpu_seconds)},
           {"mutator_cpu_seconds", or_null(median(series, &Sample::mutator_cpu_seconds))},
           {"collector_cpu_seconds", or_null(median(series, &Sample::collector_cpu_seconds))},
           {"pause_total_ms", or_null(median(series, &Sample::pause_total_ms))},
           {"step_p999_ms", median(series, &Sample::step_p999_ms)},
           {"step_max_ms", median(series, &Sample::step_max_ms)},
           {"peak_rss_mib", or_null(median(series, &Sample::peak_rss_mib))}});
      if (i > 0) {
        record.insert(record.end(),
                      {{"version", series.samples.front().version},
                       {"ratio", or_null(ratio(result, i, &Sample::seconds))},
                       {"cpu_ratio", or_null(ratio(result, i, &Sample::cpu_seconds))}});
      }
    }
    cli::print_json_line(record);
  }
}

void print_means_json(std::span<const CaseResult> results) {
  const Case& work = results.front().work;
  for (std::size_t peer = 1; peer < results.front().series.size(); ++peer) {
    const Mean mean = geometric_mean(results, peer, &Sample::seconds);
    cli::print_json_line(
        {{"kind", "geomean"},
         {"heap", work.heap_name},
         {"collector", std::string(to_string(work.options.collector))},
         {"threads", work.plan.threads},
         {"contender", results.front().series[peer].contender},
         {"workloads", mean.cases},
         {"ratio", or_null(mean.value)},
         {"cpu_ratio", or_null(geometric_mean(results, peer, &Sample::cpu_seconds).value)},
         {"worst_ratio", or_null(mean.worst)},
         {"worst_workload", mean.worst ? cli::JsonValue(mean.worst_workload) : nullptr}});
  }
}

}  // namespace tessera::compare
