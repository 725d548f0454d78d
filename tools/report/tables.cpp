#include "tools/report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

namespace tessera::report {
namespace {

constexpr cli::Align left = cli::Align::left;

std::string ms(std::optional<double> value) { return figure(value, 3); }

std::string files_of(const Figures& f) {
  std::string names = f.files.front();
  if (f.files.size() > 1) names += fmt::format(" and {} more", f.files.size() - 1);
  return f.process.empty() ? names : fmt::format("{} [{}]", names, f.process);
}

std::string writer_of(const Figures& f) {
  return fmt::format("{}{}{}, {} collector", f.is_tessera ? "Tessera" : "JDK",
                     f.version.empty() ? "" : " ", f.version, f.collector());
}

Section overview(const Figures& f) {
  const auto live = f.heap.live_set();
  return {"Overview",
          {{"figure", left}, {"value", left}},
          {{"elapsed", figure(f.elapsed_seconds(), 3, " s")},
           {"collections", fmt::format("{} ({} full)", f.collections, f.full.count)},
           {"throughput", figure(f.throughput_percent(), 2, "%")},
           {"allocation rate", figure(f.allocation_mib_per_s(), 1, " MiB/s")},
           {"promotion rate", figure(f.promotion_mib_per_s(), 1, " MiB/s")},
           {"heap capacity", figure(f.heap.capacity(), 0, " MiB")},
           {"live set",
            live ? fmt::format("{}{:.0f} MiB first, {:.0f} last, {:.0f} at most",
                               live->measured ? "" : "about ", live->first, live->last, live->peak)
                 : "-"},
           {"live-set trend", figure(f.live_trend_mib_per_min(), 3, " MiB/min")}}};
}

Section percentiles(const Figures& f) {
  Section section{"Pauses in ms",
                  {{"pauses"}, {"total"}, {"p50"}, {"p90"}, {"p99"}, {"p99.9"}, {"max"}}};
  if (f.pauses.count == 0) return section;
  section.rows = {{fmt::to_string(f.pauses.count), ms(f.pauses.total_ms),
                   ms(f.pause_percentile(50)), ms(f.pause_percentile(90)),
                   ms(f.pause_percentile(99)), ms(f.pause_percentile(99.9)), ms(f.pauses.max_ms)}};
  return section;
}

Section utilisation(const Figures& f) {
  Section section{"Minimum mutator utilisation", {{"window", left}}};
  std::vector<std::string> row{"utilisation"};
  for (const auto [window_ms, percent] : f.utilisation_curve()) {
    if (fmt::to_string(window_ms).front() != '1') continue;
    section.columns.push_back({figure(window_ms, 0, " ms")});
    row.push_back(figure(percent, 1, "%"));
  }
  if (row.size() > 1) section.rows = {row};
  return section;
}

Section longest(const Figures& f) {
  Section section{"Longest pauses", {{"ms"}, {"ended"}, {"GC"}, {"pause", left}, {"cause", left}}};
  for (const LongPause& pause : f.longest) {
    section.rows.push_back(
        {ms(pause.ms), pause.end.date.empty() ? figure(pause.end.seconds, 3, " s") : pause.end.date,
         fmt::to_string(pause.gc_id), pause.name, pause.cause});
  }
  return section;
}

/// The costliest come first.
Section tallies(std::string title, std::string subject,
                std::vector<std::pair<std::string, Tally>> entries) {
  Section section{std::move(title),
                  {{std::move(subject), left}, {"count"}, {"total ms"}, {"max ms"}}};
  std::ranges::stable_sort(entries, std::greater(),
                           [](const auto& e) { return e.second.total_ms; });
  for (const auto& [name, tally] : entries) {
    if (tally.count == 0) continue;
    section.rows.push_back(
        {name, fmt::to_string(tally.count), ms(tally.total_ms), ms(tally.max_ms)});
  }
  return section;
}

Section causes(const Figures& f) {
  Section section{"Causes",
                  {{"cause", left}, {"collections"}, {"pauses"}, {"total ms"}, {"max ms"}}};
  std::vector<std::pair<std::string, Cause>> entries(f.causes.begin(), f.causes.end());
  std::ranges::stable_sort(entries, std::greater(),
                           [](const auto& e) { return e.second.pauses.total_ms; });
  for (const auto& [name, cause] : entries) {
    section.rows.push_back({name, fmt::to_string(cause.collections),
                            fmt::to_string(cause.pauses.count), ms(cause.pauses.total_ms),
                            ms(cause.pauses.max_ms)});
  }
  return section;
}

Section losses(const Figures& f) {
  Section section{"Time lost outside pauses", {{"to", left}, {"total ms"}}};
  for (std::size_t i = 0; i < f.lost_ms.size(); ++i) {
    if (f.lost_ms[i] != 0)
      section.rows.push_back({std::string(runtime::delay_causes[i].name), ms(f.lost_ms[i])});
  }
  return section;
}

}  // namespace

std::string figure(std::optional<double> value, int decimals, std::string_view unit) {
  return value ? fmt::format("{:.{}f}{}", *value, decimals, unit) : "-";
}

std::string title_of(const Figures& figures) {
  return files_of(figures) + ": " + writer_of(figures);
}

std::vector<Section> sections_of(const Figures& f) {
  std::vector<Section> sections{
      overview(f),
      percentiles(f),
      utilisation(f),
      longest(f),
      tallies("Kinds of pause", "pause", {f.kinds.begin(), f.kinds.end()}),
      tallies("Phases of pauses", "phase", {f.pause_phases.begin(), f.pause_phases.end()}),
      tallies("Concurrent phases", "phase",
              {f.concurrent_phases.begin(), f.concurrent_phases.end()}),
      causes(f),
      tallies("Stalls", "stall", {f.stall_kinds.begin(), f.stall_kinds.end()}),
      losses(f),
      tallies("Safepoints", "time",
              {{"stopped", f.safepoints.stopped}, {"waiting for threads", f.safepoints.reaching}}),
      tallies("Safepoints outside collections", "operation",
              {f.safepoints.other_operations.begin(), f.safepoints.other_operations.end()})};
  std::erase_if(sections, [](const Section& section) { return section.rows.empty(); });
  return sections;
}

Section comparison_of(std::span<const Figures> logs) {
  Section section{"Comparison",
                  {{"log", left},
                   {"collector", left},
                   {"pauses"},
                   {"p99 ms"},
                   {"max ms"},
                   {"stalled ms"},
                   {"throughput"},
                   {"MiB/s"}}};
  for (const Figures& f : logs) {
    section.rows.push_back({files_of(f), (f.is_tessera ? "Tessera " : "") + f.collector(),
                            fmt::to_string(f.pauses.count), ms(f.pause_percentile(99)),
                            f.lacks_pauses() ? "-" : ms(f.pauses.max_ms), ms(f.stalls.total_ms),
                            figure(f.throughput_percent(), 2, "%"),
                            figure(f.allocation_mib_per_s(), 1)});
  }
  return section;
}

}  // namespace tessera::report
