#include "tools/compare/tables.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "tools/cli/output.hpp"

namespace tessera::compare {
namespace {

/// A row of ratios.
struct Rival {
  std::string title;
  std::size_t peer;
  Basis basis;
};

std::vector<Rival> rivals_in(const Group& group) {
  std::vector<Rival> rivals;
  for (std::size_t peer = 1; peer < group.front().series.size(); ++peer) {
    const std::string& name = group.front().series[peer].contender;
    rivals.push_back({name, peer, Basis::as_asked});
    const auto lacks = [&](const CaseResult& result) { return lacks_huge_pages(result, peer); };
    if (std::ranges::any_of(group, lacks)) rivals.push_back({name + '*', peer, Basis::equal_pages});
  }
  return rivals;
}

/// Such as 0.57, 12.3 or 123: fewer for a large value, so that its column stays narrow.
int decimals_for(double value, int most = 2) {
  return std::min(most, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

std::string with_range(const std::optional<Spread>& spread, int most_decimals = 2) {
  return spread ? spread->text(decimals_for(spread->high, most_decimals)) : "-";
}

std::string number_text(double value) { return fmt::format("{:.{}f}", value, decimals_for(value)); }

std::string median_text(const std::optional<Spread>& spread) {
  return spread ? number_text(spread->median) : "-";
}

std::string terms_of(const Case& work) {
  if (!work.is_at_defaults()) return "Equal memory limits, heap " + cli::printable(work.heap_name);
  const Options plain{.collector = work.options.collector, .huge_pages = work.pages == Pages::huge};
  return work.options == plain && !work.pause_goal ? "Every manager at its own defaults"
                                                   : "No heap size, but other options";
}

std::string heading_of(const Case& work) {
  return fmt::format("== {}: {}, {}, {} pages ==\n", terms_of(work), tessera_title(work),
                     threads_text(work.plan.threads), to_string(work.pages));
}

void add_figures(cli::Table& table, const std::string& label, const std::string& title,
                 const Series& series) {
  if (series.samples.empty()) return table.add_row({label, title, "fails"});
  const std::optional<Spread> huge = spread_of(series, huge_page_share);
  table.add_row({label, title, with_range(spread_of(series, &Sample::seconds)),
                 median_text(spread_of(series, &Sample::cpu_seconds)),
                 median_text(spread_of(series, &Sample::collector_cpu_seconds)),
                 (has_estimate(series) ? "~" : "") + with_range(spread_of(series, peak_mib), 1),
                 huge ? fmt::format("{:.0f}%", 100 * huge->median) : "-",
                 with_range(spread_of(series, &Sample::step_max_ms))});
}

std::string figures_table(const Group& group) {
  cli::Table table({{"workload", cli::Align::left},
                    {"contender", cli::Align::left},
                    {"seconds", cli::Align::left},
                    {"CPU s"},
                    {"in GC"},
                    {"peak MiB", cli::Align::left},
                    {"huge"},
                    {"worst delay, ms", cli::Align::left}});
  for (const CaseResult& result : group) {
    const Case& work = result.work;
    std::string label(work.plan.spec().name);
    if (!work.is_at_defaults()) label += fmt::format(", {} MiB", work.options.heap >> 20);
    add_figures(table, label, "tessera", result.series.front());
    if (result.small_pages) add_figures(table, "", "tessera*", *result.small_pages);
    for (const Series& peer : std::span(result.series).subspan(1))
      add_figures(table, "", peer.contender, peer);
  }
  return table.render();
}

std::string ratios_table(const Group& group, const std::string& title, const Figure& figure) {
  std::vector<cli::Column> columns{{title, cli::Align::left}, {"mean"}};
  for (const CaseResult& result : group)
    columns.push_back({std::string(result.work.plan.spec().name)});
  cli::Table table(columns);
  for (const auto& [name, peer, basis] : rivals_in(group)) {
    std::vector row{name, median_text(geometric_mean(group, peer, figure, basis).value)};
    for (const CaseResult& result : group)
      row.push_back(median_text(ratio(result, peer, figure, basis)));
    table.add_row(row);
  }
  return table.render();
}

std::string worst_text(const Mean& mean) {
  return mean.worst ? number_text(*mean.worst) + ' ' + mean.worst_workload : "-";
}

std::string means_table(const Group& group) {
  cli::Table table({{"mean ratio", cli::Align::left},
                    {"time", cli::Align::left},
                    {"worst", cli::Align::left},
                    {"CPU"},
                    {"memory", cli::Align::left},
                    {"worst", cli::Align::left},
                    {"delay"},
                    {"workloads"}});
  for (const Rival& rival : rivals_in(group)) {
    const auto mean = [&](const Figure& figure) {
      return geometric_mean(group, rival.peer, figure, rival.basis);
    };
    const Mean time = mean(&Sample::seconds);
    const Mean memory = mean(peak_mib);
    table.add_row(
        {rival.title, with_range(time.value), worst_text(time),
         median_text(mean(&Sample::cpu_seconds).value), with_range(memory.value),
         worst_text(memory), median_text(mean(&Sample::step_max_ms).value),
         fmt::format("{} of {}", std::min(time.cases, memory.value ? memory.cases : time.cases),
                     group.size())});
  }
  return table.render();
}

std::string versions_table(const Group& group) {
  cli::Table table(
      {{"peer", cli::Align::left}, {"version", cli::Align::left}, {"set-up", cli::Align::left}});
  for (std::size_t peer = 1; peer < group.front().series.size(); ++peer) {
    std::string version = "-";
    for (const CaseResult& result : group) {
      for (const Sample& sample : result.series[peer].samples) version = sample.version;
    }
    const Series& series = group.front().series[peer];
    table.add_row({series.contender, version, series.setup});
  }
  return table.render();
}

std::string notes_on(const Group& group) {
  std::string notes =
      "Figures are medians (lowest-highest round). A ratio is Tessera's figure over the peer's; a "
      "mean is geometric.\n";
  if (std::ranges::any_of(group, needs_small_pages)) {
    notes +=
        "* Tessera in small pages, wherever the peer's share of huge pages was under half of "
        "Tessera's.\n";
  }
  const auto is_estimated = [](const CaseResult& result) {
    return std::ranges::any_of(result.series, has_estimate);
  };
  if (std::ranges::any_of(group, is_estimated)) {
    notes +=
        "~ The heap is counted by the growth of the machine's shared memory, to which other "
        "programs may add.\n";
  }
  return notes;
}

}  // namespace

std::string tables_of(const Group& group) {
  std::string text = heading_of(group.front().work) + notes_on(group) + '\n' + figures_table(group);
  if (group.front().series.size() == 1) return text;
  return fmt::format("{}\n{}\n{}\n{}\n{}", text, versions_table(group),
                     ratios_table(group, "time ratio", &Sample::seconds),
                     ratios_table(group, "memory ratio", peak_mib), means_table(group));
}

}  // namespace tessera::compare
