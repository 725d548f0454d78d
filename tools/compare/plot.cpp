#include "tools/compare/plot.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <set>

#include "tools/html/page.hpp"
#include "tools/html/svg.hpp"

namespace tessera::compare {
namespace {

constexpr const char* heap_axis = "heap size, in live sets";

/// A gap unless the contender finished every workload: a mean of fewer would be of other work.
double mean_or_gap(std::span<const CaseResult> results, std::size_t contender,
                   const Figure& figure) {
  double sum = 0;
  for (const CaseResult& result : results) {
    const std::optional<Spread> value = spread_of(result.series[contender], figure);
    if (!value || value->median <= 0) return html::gap;
    sum += std::log(value->median);
  }
  return std::exp(sum / static_cast<double>(results.size()));
}

/// A line for each contender, Tessera's first. `workload` is an index into each group, or none for
/// the geometric mean.
std::vector<html::Series> lines_of(std::span<const Group> groups, int threads, const Figure& figure,
                                   std::optional<std::size_t> workload = {}) {
  std::vector<html::Series> lines;
  for (const Group& group : groups) {
    const Case& work = group.front().work;
    if (work.plan.threads != threads) continue;
    const std::span results = workload ? std::span(group).subspan(*workload, 1) : std::span(group);
    for (std::size_t i = 0; i < group.front().series.size(); ++i) {
      const std::string name = i == 0 ? tessera_title(work) : group.front().series[i].contender;
      auto line = std::ranges::find(lines, name, &html::Series::name);
      if (line == lines.end()) {
        line = lines.insert(line, {name, i == 0 ? html::Mark::line : html::Mark::dashes, {}});
      }
      // A peer that is set beside several collectors is in several groups.
      const double x = work.heap_multiple.value_or(0);
      const auto place =
          std::ranges::lower_bound(line->points, x, {}, &std::pair<double, double>::first);
      if (place == line->points.end() || place->first != x) {
        line->points.emplace(place, x, mean_or_gap(results, i, figure));
      }
    }
  }
  std::ranges::stable_sort(lines, {}, &html::Series::mark);
  return lines;
}

}  // namespace

std::string sweep_page(std::span<const Group> groups) {
  html::Page page("Tessera and its peers, by heap size");
  page.paragraph(
      "A live set is what the workload keeps alive in Tessera, and every contender gets the same "
      "heap but those on malloc, which has no limit. Points are medians, and lower is better. A "
      "gap is "
      "where a contender failed, as by running out of memory; a mean needs every workload.");
  std::set<int> thread_counts;
  for (const Group& group : groups) thread_counts.insert(group.front().work.plan.threads);

  for (const int threads : thread_counts) {
    const auto add_charts = [&](std::string_view subject, std::optional<std::size_t> workload) {
      const auto add = [&](std::string_view title, const char* unit, const Figure& figure) {
        page.chart(title, {heap_axis}, {unit, true}, lines_of(groups, threads, figure, workload));
      };
      page.heading(fmt::format("{}, {}", subject, threads_text(threads)));
      add("Time", "seconds", &Sample::seconds);
      add("CPU time", "seconds", &Sample::cpu_seconds);
      add("Worst step", "ms", &Sample::step_max_ms);
    };
    const Group& first = groups.front();
    if (first.size() > 1) add_charts("Geometric mean", {});
    for (std::size_t i = 0; i < first.size(); ++i) add_charts(first[i].work.plan.spec().name, i);
  }
  return page.render();
}

std::string sweep_picture(std::span<const Group> groups) {
  const Group& first = groups.front();
  const int threads = first.front().work.plan.threads;
  const std::string subject = first.size() == 1
                                  ? std::string(first.front().work.plan.spec().name)
                                  : fmt::format("geometric mean of {} workloads", first.size());
  return html::svg_chart(fmt::format("Time: {}, {}", subject, threads_text(threads)), heap_axis,
                         "seconds", lines_of(groups, threads, &Sample::seconds));
}

}  // namespace tessera::compare
