#include <string>

#include "tools/html/page.hpp"
#include "tools/report/findings.hpp"
#include "tools/report/render.hpp"
#include "tools/report/tables.hpp"

namespace tessera::report {
namespace {

html::Series plot(std::string name, html::Mark mark, const std::vector<Point>& points) {
  html::Series series{std::move(name), mark, {}};
  for (const auto [x, y] : points) series.points.emplace_back(x, y);
  return series;
}

void add_charts(html::Page& page, const Figures& f) {
  using html::Mark;
  const html::Axis time{f.timeline.timed() ? "seconds" : "collection"};
  const html::Axis size{"MiB"};
  const html::Axis length{"ms"};
  const html::Axis window{.title = "window in ms", .logarithmic = true};
  const html::Axis share{.title = "percent", .max = 100};
  page.chart("Heap", time, size,
             {plot("used", Mark::line, f.heap.used_series().points()),
              plot("live set", Mark::dots, f.heap.live_series().points()),
              plot("capacity", Mark::dashes, f.heap.capacity_series().points())});
  std::vector<html::Series> kinds;
  std::size_t plotted = 0;
  for (const auto& [name, series] : f.pause_series) {
    kinds.push_back(plot(name, Mark::dots, series.points()));
    plotted += kinds.back().points.size();
  }
  kinds.push_back(
      plot("safepoint outside collections", Mark::dots, f.safepoints.long_other_series.points()));
  page.chart(plotted < f.pauses.count ? "Pauses (the longest and shortest of those close in time)"
                                      : "Pauses",
             time, length, kinds);
  page.chart("Minimum mutator utilisation", window, share,
             {plot("utilisation", Mark::line, f.utilisation_curve())});
}

void add_log(html::Page& page, const Figures& f) {
  page.heading(title_of(f));
  for (const std::string& note : f.notes) page.paragraph(note);
  page.cards({{"pauses", f.lacks_pauses() ? "-" : std::to_string(f.pauses.count)},
              {"99th percentile", figure(f.pause_percentile(99), 3, " ms")},
              {"longest pause", f.lacks_pauses() ? "-" : figure(f.pauses.max_ms, 3, " ms")},
              {"stalled", figure(f.stalls.total_ms, 1, " ms")},
              {"throughput", figure(f.throughput_percent(), 2, "%")}});
  const std::vector<Finding> findings = findings_of(f);
  if (findings.empty()) page.paragraph("No findings.");
  for (const Finding& finding : findings) page.callout(finding.evidence, finding.advice);
  add_charts(page, f);
  for (const auto& [title, columns, rows] : sections_of(f)) page.table(title, columns, rows);
}

}  // namespace

std::string render_html(std::span<const Figures> logs) {
  html::Page page("GC report");
  if (logs.size() > 1) {
    const auto [title, columns, rows] = comparison_of(logs);
    page.table(title, columns, rows);
  }
  for (const Figures& log : logs) add_log(page, log);
  return page.render();
}

}  // namespace tessera::report
