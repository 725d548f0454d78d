#include "tools/barriers/render.hpp"

#include <fmt/core.h>

#include <cmath>

#include "tools/cli/output.hpp"
#include "tools/html/page.hpp"

namespace tessera::costs {
namespace {

using Row = std::vector<std::string>;

struct Sheet {
  std::string title;
  std::vector<cli::Column> columns;
  std::vector<Row> rows{};
};

std::string figure(std::optional<double> value) {
  if (!value) return "n/a";
  return fmt::format("{:.{}f}", *value, *value == 0 || *value >= 100 ? 0 : *value >= 1 ? 1 : 3);
}

/// The sheet has a row for each of the first `costs`.
template <class Cost>
void add_rate_columns(Sheet& sheet, const Results& results, const std::vector<Cost>& costs) {
  for (std::size_t event = 0; event < results.events.size(); ++event) {
    sheet.columns.push_back({results.events[event]});
    for (std::size_t row = 0; row < sheet.rows.size(); ++row) {
      const auto [value, scaled] = costs[row].rates.at(event);
      sheet.rows[row].push_back((scaled ? "~" : "") + figure(value));
    }
  }
}

/// A row for each variant but `none`, and a column for each workload.
template <class Cell>
Sheet matrix(const std::string& title, const Results& results, Cell cell) {
  Sheet sheet{title, {{"variant", cli::Align::left}}};
  for (const trial::Variant& variant : trial::variants) {
    Row row{std::string(variant.name)};
    for (const BarrierCost& cost : results.barriers) {
      if (cost.variant != variant.name) continue;
      variant.name == "none" ? sheet.columns.push_back({cost.workload}) : row.push_back(cell(cost));
    }
    if (row.size() > 1) sheet.rows.push_back(std::move(row));
  }
  return sheet;
}

std::vector<Sheet> barrier_sheets(const Results& results) {
  std::vector<Sheet> sheets{matrix(
      "Mutator time over that of none, in percent, with 95% confidence intervals", results,
      [](const BarrierCost& cost) {
        const auto [mean, margin] = as_percent(cost.log_ratio);
        return fmt::format("{0:.{2}f} +-{1:.{2}f}", mean, margin, std::abs(mean) < 100 ? 1 : 0);
      })};
  const bool has_instructions = results.barriers.front().instructions.has_value();
  if (has_instructions) {
    sheets.push_back(
        matrix("Instructions over those of none, in percent", results, [](const BarrierCost& cost) {
          return fmt::format("{:.1f}", as_percent({cost.instruction_log_ratio.value_or(0)}).mean);
        }));
  }
  Sheet& each =
      sheets.emplace_back(Sheet{"For each operation: the paths taken, and the events counted",
                                {{"workload", cli::Align::left},
                                 {"variant", cli::Align::left},
                                 {"ns"},
                                 {"fast"},
                                 {"medium"},
                                 {"slow"},
                                 {"cards"}}});
  if (has_instructions) each.columns.push_back({"callgrind"});
  for (const BarrierCost& cost : results.barriers) {
    if (!cost.nanoseconds) break;  // The geometric means come last.
    each.rows.push_back({cost.workload, cost.variant, figure(cost.nanoseconds),
                         figure(cost.fast_paths), figure(cost.medium_paths),
                         figure(cost.slow_paths), figure(cost.card_marks)});
    if (has_instructions) each.rows.back().push_back(figure(cost.instructions));
  }
  add_rate_columns(each, results, results.barriers);
  return sheets;
}

double per_byte(const CopyCost& cost) {
  return cost.nanoseconds / static_cast<double>(cost.object_bytes);
}

std::vector<Sheet> sheets_of(const Results& results) {
  std::vector<Sheet> sheets =
      results.barriers.empty() ? std::vector<Sheet>() : barrier_sheets(results);
  Sheet copies{"A young collection, for each object that it copies",
               {{"collector", cli::Align::left}, {"bytes"}, {"ns"}, {"ns/byte"}}};
  for (const CopyCost& cost : results.copies) {
    copies.rows.push_back({cost.collector, std::to_string(cost.object_bytes),
                           figure(cost.nanoseconds), figure(per_byte(cost))});
  }
  add_rate_columns(copies, results, results.copies);
  sheets.push_back(std::move(copies));

  Sheet stops{"Time to safepoint, in microseconds",
              {{"variant", cli::Align::left}, {"threads"}, {"samples"}}};
  for (const std::string_view name : StopTimes::names) stops.columns.push_back({std::string(name)});
  for (const StopTimes& times : results.stops) {
    Row& row = stops.rows.emplace_back(
        Row{times.variant, std::to_string(times.threads), std::to_string(times.samples)});
    for (const double time : times.microseconds) row.push_back(figure(time));
  }
  sheets.push_back(std::move(stops));
  std::erase_if(sheets, [](const Sheet& sheet) { return sheet.rows.empty(); });
  return sheets;
}

cli::JsonValue or_null(std::optional<double> value) {
  return value ? cli::JsonValue(*value) : nullptr;
}

std::string json_line(cli::Record record, const Results& results, const std::vector<Rate>& rates) {
  std::string scaled;
  for (std::size_t i = 0; i < results.events.size(); ++i) {
    const Rate rate = i < rates.size() ? rates[i] : Rate{};
    std::string key = results.events[i];
    std::ranges::replace(key, '-', '_');
    if (rate.scaled) scaled += (scaled.empty() ? "" : "+") + key;
    record.emplace_back(key, or_null(rate.value));
  }
  record.emplace_back("scaled", scaled);
  return cli::to_json(record) + '\n';
}

html::Series& series_named(std::vector<html::Series>& all, const std::string& name,
                           html::Mark mark) {
  const auto found = std::ranges::find(all, name, &html::Series::name);
  return found != all.end() ? *found : all.emplace_back(html::Series{name, mark, {}});
}

void plot_overheads(html::Page& page, const Results& results) {
  std::vector<html::Card> cards;
  for (const BarrierCost& cost : results.barriers) {
    if (cost.variant == "none" || cost.workload != results.barriers.back().workload) continue;
    const auto [mean, margin] = as_percent(cost.log_ratio);
    cards.push_back({cost.variant, fmt::format("{:.1f}% ± {:.1f}", mean, margin)});
  }
  if (!cards.empty()) page.cards(cards);
  for (const html::Card& card : cards) {
    std::vector<html::Bar> bars;
    for (const BarrierCost& cost : results.barriers) {
      const auto [mean, margin] = as_percent(cost.log_ratio);
      if (cost.variant == card.label) bars.push_back({cost.workload, mean, margin});
    }
    page.bars(card.label, "mutator time over that of none (%)", bars);
  }
}

}  // namespace

std::string render_tables(const Results& results) {
  std::string text;
  for (const Sheet& sheet : sheets_of(results)) {
    cli::Table table(sheet.columns);
    for (const Row& row : sheet.rows) table.add_row(row);
    text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", sheet.title, table.render());
  }
  return text;
}

std::string render_json_lines(const Results& results) {
  std::string text;
  for (const BarrierCost& cost : results.barriers) {
    const auto [overhead, margin] = as_percent(cost.log_ratio);
    const auto ratio = cost.instruction_log_ratio;
    text +=
        json_line({{"part", "barriers"},
                   {"variant", cost.variant},
                   {"workload", cost.workload},
                   {"overhead_percent", overhead},
                   {"ci_percent", margin},
                   {"rounds", cost.rounds ? cli::JsonValue(std::uint64_t{*cost.rounds}) : nullptr},
                   {"ns", or_null(cost.nanoseconds)},
                   {"fast_paths", or_null(cost.fast_paths)},
                   {"medium_paths", or_null(cost.medium_paths)},
                   {"slow_paths", or_null(cost.slow_paths)},
                   {"card_marks", or_null(cost.card_marks)},
                   {"callgrind_instructions", or_null(cost.instructions)},
                   {"callgrind_overhead_percent",
                    ratio ? cli::JsonValue(as_percent({*ratio}).mean) : nullptr}},
                  results, cost.rates);
  }
  for (const CopyCost& cost : results.copies) {
    text += json_line({{"part", "copying"},
                       {"collector", cost.collector},
                       {"object_bytes", cost.object_bytes},
                       {"ns_per_object", cost.nanoseconds},
                       {"ns_per_byte", per_byte(cost)}},
                      results, cost.rates);
  }
  for (const StopTimes& times : results.stops) {
    cli::Record record{{"part", "safepoints"},
                       {"variant", times.variant},
                       {"threads", times.threads},
                       {"samples", times.samples}};
    for (std::size_t i = 0; i < StopTimes::names.size(); ++i) {
      record.emplace_back(fmt::format("{}_us", StopTimes::names[i]), times.microseconds[i]);
    }
    text += cli::to_json(record) + '\n';
  }
  return text;
}

std::string render_page(const Results& results) {
  using html::Mark;
  html::Page page("What barriers, polls and copies cost");
  for (const std::string& note : results.notes) page.callout("Not measured", note);
  plot_overheads(page, results);

  std::vector<html::Series> objects;
  std::vector<html::Series> bytes;
  for (const CopyCost& cost : results.copies) {
    series_named(objects, cost.collector, Mark::line)
        .points.emplace_back(cost.object_bytes, cost.nanoseconds);
    series_named(bytes, cost.collector, Mark::line)
        .points.emplace_back(cost.object_bytes, per_byte(cost));
  }
  page.chart("Copying an object", {"object size (bytes)", true}, {"ns", true}, objects);
  page.chart("Copying a byte", {"object size (bytes)", true}, {"ns", true}, bytes);

  std::vector<html::Series> stops;
  for (const StopTimes& times : results.stops) {
    for (const std::size_t i : {1U, 3U}) {
      series_named(stops, fmt::format("{} {}", times.variant, StopTimes::names[i]),
                   i == 1 ? Mark::line : Mark::dashes)
          .points.emplace_back(times.threads, times.microseconds[i]);
    }
  }
  page.chart("Time to safepoint", {"threads", true}, {"µs", true}, stops);

  for (const Sheet& sheet : sheets_of(results)) page.table(sheet.title, sheet.columns, sheet.rows);
  return page.render();
}

}  // namespace tessera::costs
