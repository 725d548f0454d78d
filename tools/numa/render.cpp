#include "tools/numa/render.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tools/cli/output.hpp"
#include "tools/html/page.hpp"

namespace tessera::scaling {
namespace {

using Json = nlohmann::ordered_json;
using Maybe = std::optional<double>;
using Rows = std::vector<std::vector<std::string>>;
constexpr auto left = cli::Align::left;

template <auto member>
Maybe pause_ms(const Sample& sample) {
  return sample.pauses ? Maybe(((*sample.pauses).*member).count()) : std::nullopt;
}
template <auto member>
Maybe numa_mib(const Sample& sample) {
  return sample.numa ? Maybe(static_cast<double>((*sample.numa).*member) / (1 << 20))
                     : std::nullopt;
}
Maybe pause_count(const Sample& sample) {
  return sample.pauses ? Maybe(sample.pauses->count) : std::nullopt;
}
Maybe remote_fraction(const Sample& sample) {
  if (!sample.numa || sample.numa->scanned_objects == 0) return std::nullopt;
  return static_cast<double>(sample.numa->remote_objects) /
         static_cast<double>(sample.numa->scanned_objects);
}

/// What each sample has, and each result the median of.
struct Measure {
  const char* key;
  const char* title;  ///< Null if it is left out of tables.
  int decimals;
  Result::Figure figure;
};

std::vector<Measure> measures() {
  return {{"seconds", nullptr, 2, &Sample::seconds},
          {"steps_per_second", nullptr, 0, &Sample::steps_per_second},
          {"pauses", "pauses", 0, pause_count},
          {"pause_total_ms", "paused ms", 1, pause_ms<&bench::Pauses::total>},
          {"pause_p99_ms", nullptr, 1, pause_ms<&bench::Pauses::p99>},
          {"pause_max_ms", "max pause", 1, pause_ms<&bench::Pauses::max>},
          {"local_fraction", "local", 3, &Sample::local_fraction},
          {"remote_scan_fraction", "remote scans", 3, remote_fraction},
          {"spilled_mib", "spilled MiB", 0, numa_mib<&NumaStatistics::spilled_bytes>},
          {"migrated_mib", nullptr, 0, numa_mib<&NumaStatistics::migrated_bytes>}};
}

std::string workers_of(const Point& point) {
  return point.workers == 0 ? "auto" : std::to_string(point.workers);
}

std::string format_rate(double rate) { return fmt::format("{:.{}f}", rate, rate < 100 ? 3 : 0); }

std::vector<cli::Column> result_columns() {
  std::vector<cli::Column> columns{{"workload", left}, {"mode", left}, {"policy", left},
                                   {"threads"},        {"workers"},    {"steps/s"},
                                   {"speed-up"},       {"efficiency"}};
  for (const Measure& measure : measures()) {
    if (measure.title != nullptr) columns.push_back({measure.title});
  }
  return columns;
}

std::vector<std::string> point_cells(const Result& result) {
  const Point& point = result.point;
  return {result.workload, to_string(point.mode), point.policy, std::to_string(point.threads),
          workers_of(point)};
}

Rows result_rows(std::span<const Result> results) {
  Rows rows;
  for (const Result& result : results) {
    auto& row = rows.emplace_back(point_cells(result));
    row.insert(row.end(),
               {format_rate(result.steps_per_second()), fmt::format("{:.2f}", result.speed_up),
                fmt::format("{:.2f}", result.efficiency)});
    for (const Measure& measure : measures()) {
      if (measure.title == nullptr) continue;
      const Maybe value = result.median(measure.figure);
      row.push_back(value ? fmt::format("{:.{}f}", *value, measure.decimals) : "-");
    }
  }
  return rows;
}

std::vector<cli::Column> node_columns() {
  return {{"node"}, {"CPUs", left}, {"MiB"}, {"usable MiB"}, {"distances", left}};
}

Rows node_rows(const Host& host) {
  Rows rows;
  for (const Host::Node& node : host.nodes) {
    rows.push_back({std::to_string(node.id), node.cpus.empty() ? "-" : format_cpus(node.cpus),
                    std::to_string(node.memory_bytes >> 20),
                    std::to_string(node.available_bytes >> 20),
                    fmt::format("{}", fmt::join(node.distances, " "))});
  }
  return rows;
}

std::string headline(const Host& host) {
  if (host.nodes.size() == 1)
    return "This machine has one NUMA node, so placement makes no difference here.";
  if (host.heap_nodes == 1) {
    return fmt::format(
        "This machine has {} NUMA nodes, but a cpuset, a memory policy or a filter leaves a heap "
        "no choice between them.",
        host.nodes.size());
  }
  return fmt::format("This machine has {} NUMA nodes, and a heap may use the memory of {}.",
                     host.nodes.size(), host.heap_nodes);
}

std::string text_table(const std::vector<cli::Column>& columns, const Rows& rows) {
  cli::Table table(columns);
  for (const auto& row : rows) table.add_row(row);
  return table.render();
}

Json json_of(Maybe value) { return value ? Json(*value) : Json(); }

Json json_of(const Host& host) {
  Json machine;
  for (const auto& [name, value] : host.settings) machine[name] = value;
  for (const Host::Node& node : host.nodes) {
    machine["nodes"].push_back({{"id", node.id},
                                {"cpus", node.cpus},
                                {"memory_mib", node.memory_bytes >> 20},
                                {"usable_mib", node.available_bytes >> 20},
                                {"distances", node.distances}});
  }
  return machine;
}

/// One workload's results in one mode.
void add_charts(html::Page& page, std::span<const Result> results) {
  const auto plot = [&](const char* title, const html::Axis& y, const auto& figure) {
    std::vector<html::Series> lines;
    for (const Result& result : results) {
      const std::string name =
          fmt::format("{}, workers={}", result.point.policy, workers_of(result.point));
      auto line = std::ranges::find(lines, name, &html::Series::name);
      if (line == lines.end()) line = lines.insert(line, {name, html::Mark::line, {}});
      if (const Maybe value = figure(result))
        line->points.emplace_back(result.point.threads, *value);
    }
    page.chart(title, {"threads"}, y, lines);
  };
  page.heading(
      fmt::format("{}: {}", results.front().workload, to_string(results.front().point.mode)));
  plot("Throughput", {"steps a second"}, std::mem_fn(&Result::steps_per_second));
  plot("Speed-up", {"times the first point"}, std::mem_fn(&Result::speed_up));
  plot("Efficiency", {"speed-up for each thread"}, std::mem_fn(&Result::efficiency));
  plot("Longest pause", {"ms"},
       [](const Result& result) { return result.median(pause_ms<&bench::Pauses::max>); });
  plot("Locality", {"live bytes on their owner's node", false, 1},
       [](const Result& result) { return result.median(&Sample::local_fraction); });
}

}  // namespace

std::string render_host(const Host& host) {
  Rows settings;
  for (const auto& [name, value] : host.settings) settings.push_back({name, value});
  return fmt::format("{}\n\n{}\n{}\n", headline(host), text_table(node_columns(), node_rows(host)),
                     text_table({{"setting", left}, {"value", left}}, settings));
}

std::string render_table(std::span<const Result> results) {
  return text_table(result_columns(), result_rows(results));
}

std::string render_json(const Host& host, const Result& result) {
  const Point& point = result.point;
  std::set<unsigned> cpus;
  std::set<int> nodes;
  for (const Host::Cpu& cpu : cpus_for(host, point)) {
    cpus.insert(cpu.number);
    nodes.insert(cpu.node);
  }
  Json line{{"workload", result.workload},
            {"mode", to_string(point.mode)},
            {"nodes", host.nodes.size()},
            {"nodes_used", nodes.size()},
            {"cpus", cpus},
            {"threads", point.threads},
            {"workers", result.workers != 0 ? Json(result.workers) : Json()},
            {"policy", point.policy},
            {"collector", result.collector.empty() ? Json() : Json(result.collector)},
            {"speed_up", result.speed_up},
            {"efficiency", result.efficiency}};
  for (const Measure& measure : measures())
    line[measure.key] = json_of(result.median(measure.figure));
  for (const Sample& sample : result.samples) {
    Json& raw = line["samples"].emplace_back();
    for (const Measure& measure : measures()) raw[measure.key] = json_of(measure.figure(sample));
    if (sample.numa)
      raw["copied_bytes"] = {{"nodes", sample.numa->nodes}, {"matrix", sample.numa->copied_bytes}};
  }
  line["options"] = result.options;
  line["machine"] = json_of(host);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string render_html(const Host& host, std::span<const Result> results) {
  html::Page page("Tessera: scaling and locality");
  page.paragraph(headline(host));
  page.table("Nodes", node_columns(), node_rows(host));
  page.table("Medians", result_columns(), result_rows(results));
  for (auto first = results.begin(); first != results.end();) {
    const auto end = std::find_if(first, results.end(), [&](const Result& other) {
      return other.workload != first->workload || other.point.mode != first->point.mode;
    });
    add_charts(page, {std::exchange(first, end), end});
  }

  page.heading("Method");
  Rows samples;
  for (const Result& result : results) {
    std::vector<std::string> rates;
    rates.reserve(result.samples.size());
    for (const Sample& sample : result.samples)
      rates.push_back(format_rate(sample.steps_per_second));
    samples.emplace_back(point_cells(result)).push_back(fmt::format("{}", fmt::join(rates, ", ")));
  }
  std::vector<cli::Column> columns = result_columns();
  columns.resize(samples.front().size());
  page.table("Samples", columns, samples);
  Rows settings;
  for (const auto& [name, value] : host.settings) settings.push_back({name, value});
  page.table("Settings", {{"setting", left}, {"value", left}}, settings);
  return page.render();
}

}  // namespace tessera::scaling
