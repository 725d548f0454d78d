#include "tools/compare/records.hpp"

#include <array>
#include <utility>

#include "tools/cli/output.hpp"

namespace tessera::compare {
namespace {

struct NamedFigure {
  std::string key;
  Figure figure;
};

std::vector<NamedFigure> reported_figures() {
  return {{"seconds", &Sample::seconds},
          {"cpu_seconds", &Sample::cpu_seconds},
          {"mutator_cpu_seconds", &Sample::mutator_cpu_seconds},
          {"collector_cpu_seconds", &Sample::collector_cpu_seconds},
          {"pause_total_ms", &Sample::pause_total_ms},
          {"step_p999_ms", &Sample::step_p999_ms},
          {"step_max_ms", &Sample::step_max_ms},
          {"peak_rss_mib", &Sample::peak_rss_mib},
          {"peak_pss_mib", peak_mib},
          {"huge_page_share", huge_page_share}};
}

/// Each key is what goes before "ratio".
std::vector<NamedFigure> compared_figures() {
  return {{"", &Sample::seconds},
          {"cpu_", &Sample::cpu_seconds},
          {"memory_", peak_mib},
          {"delay_", &Sample::step_max_ms}};
}

constexpr std::array<std::pair<const char*, Basis>, 2> basis_prefixes{
    {{"", Basis::as_asked}, {"equal_pages_", Basis::equal_pages}}};

cli::JsonValue or_null(std::optional<double> value) {
  return value ? cli::JsonValue(*value) : nullptr;
}

void add_spread(cli::Record& record, const std::string& key, const std::optional<Spread>& spread) {
  if (spread) return spread->add_to(record, key);
  for (const char* end : {"", "_low", "_high"}) record.emplace_back(key + end, nullptr);
}

cli::Record record_of(const char* kind, const Case& work, const Series& series) {
  const double heap_mib = static_cast<double>(work.options.heap) / (1 << 20);
  cli::Record record{{"kind", series.samples.empty() ? "failure" : kind},
                     {"workload", std::string(work.plan.spec().name)},
                     {"heap", work.heap_name},
                     {"heap_mib", work.is_at_defaults() ? nullptr : cli::JsonValue(heap_mib)},
                     {"heap_multiple", or_null(work.heap_multiple)},
                     {"collector", std::string(to_string(work.options.collector))},
                     {"threads", work.plan.threads},
                     {"pages", to_string(work.pages)},
                     {"contender", series.contender}};
  if (series.samples.empty()) {
    record.emplace_back("reason", series.failure);
    return record;
  }
  record.emplace_back("checksum", series.samples.front().checksum);
  record.emplace_back("rounds", series.samples.size());
  for (const auto& [key, figure] : reported_figures())
    add_spread(record, key, spread_of(series, figure));
  record.emplace_back("pss_is_estimate", has_estimate(series));
  return record;
}

void add_ratios(cli::Record& record, const CaseResult& result, std::size_t peer) {
  const Series& series = result.series[peer];
  record.insert(record.end(), {{"version", series.samples.front().version},
                               {"setup", series.setup},
                               {"lacks_huge_pages", lacks_huge_pages(result, peer)}});
  for (const auto& [prefix, basis] : basis_prefixes) {
    for (const auto& [key, figure] : compared_figures())
      add_spread(record, prefix + key + "ratio", ratio(result, peer, figure, basis));
  }
}

}  // namespace

void print_case_json(const CaseResult& result) {
  for (std::size_t i = 0; i < result.series.size(); ++i) {
    cli::Record record = record_of("result", result.work, result.series[i]);
    if (i > 0 && !result.series[i].samples.empty()) add_ratios(record, result, i);
    cli::print_json_line(record);
  }
  if (result.small_pages) {
    cli::print_json_line(
        record_of("small_pages", result.work.in_small_pages(), *result.small_pages));
  }
}

void print_means_json(const Group& group) {
  const Case& work = group.front().work;
  for (std::size_t peer = 1; peer < group.front().series.size(); ++peer) {
    cli::Record record{{"kind", "geomean"},
                       {"heap", work.heap_name},
                       {"collector", std::string(to_string(work.options.collector))},
                       {"threads", work.plan.threads},
                       {"pages", to_string(work.pages)},
                       {"contender", group.front().series[peer].contender}};
    for (const auto& [prefix, basis] : basis_prefixes) {
      for (const auto& [key, figure] : compared_figures()) {
        const Mean mean = geometric_mean(group, peer, figure, basis);
        const std::string worst = prefix + ("worst_" + key);
        record.emplace_back(prefix + key + "workloads", mean.cases);
        add_spread(record, prefix + key + "ratio", mean.value);
        record.emplace_back(worst + "ratio", or_null(mean.worst));
        record.emplace_back(worst + "workload",
                            mean.worst ? cli::JsonValue(mean.worst_workload) : nullptr);
      }
    }
    cli::print_json_line(record);
  }
}

}  // namespace tessera::compare
