#include "tools/compare/server/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "tools/compare/server/latency_plot.hpp"

namespace tessera::compare {
namespace {

/// In the order in which they first come.
std::vector<std::string> distinct(const Round& round, std::string Reading::*field) {
  std::vector<std::string> names;
  for (const Reading& reading : round) {
    if (std::ranges::count(names, reading.*field) == 0) names.push_back(reading.*field);
  }
  return names;
}

Spread spread_of(const Side& side, const Reading& like) {
  return Spread(side.values(like.measure, like.key));
}

/// Of each round's figure for Tessera divided by Redis's, if both ran and it can be divided by.
std::optional<Spread> ratio_of(std::span<const Side> sides, const Reading& like) {
  if (sides.size() != 2 || like.title.empty() || like.key.starts_with("client_")) return {};
  std::vector<double> ratios = sides[0].values(like.measure, like.key);
  const std::vector<double> theirs = sides[1].values(like.measure, like.key);
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    if (theirs.at(i) <= 0) return {};
    ratios[i] /= theirs[i];
  }
  return Spread(ratios);
}

/// Prints `head` once for each measure, with whatever `add(record, reading)` adds for its readings.
void print_by_measure(const cli::Record& head, const Round& round,
                      const std::function<void(cli::Record&, const Reading&)>& add) {
  for (const std::string& measure : distinct(round, &Reading::measure)) {
    cli::Record record = head;
    record.emplace_back("measure", measure);
    for (const Reading& reading : round) {
      if (reading.measure == measure) add(record, reading);
    }
    cli::print_json_line(record);
  }
}

}  // namespace

void ServerReport::record(const cli::Record& record) const {
  if (json_) cli::print_json_line(record);
}

void ServerReport::note(const std::string& text) {
  page_.paragraph(text);
  if (!json_) fmt::print("{}\n", text);
  cli::flush_output();
}

void ServerReport::table(const std::string& title, const std::vector<cli::Column>& columns,
                         const Rows& rows) {
  page_.table(title, columns, rows);
  if (json_) return;
  cli::Table text(columns);
  for (const std::vector<std::string>& row : rows) text.add_row(row);
  fmt::print("\n{}\n{}", title, text.render());
  cli::flush_output();
}

void ServerReport::round(const Side& side) const {
  if (!json_) return;
  print_by_measure(
      {{"kind", "server_run"}, {"contender", side.name}, {"round", side.rounds.size()}},
      side.rounds.back(), [](cli::Record& record, const Reading& reading) {
        record.emplace_back(reading.key, reading.value);
      });
}

void ServerReport::summary_records(std::span<const Side> sides) const {
  for (const Side& side : sides) {
    print_by_measure({{"kind", "server"}, {"contender", side.name}}, side.rounds.front(),
                     [&](cli::Record& record, const Reading& reading) {
                       spread_of(side, reading).add_to(record, reading.key);
                     });
  }
  if (sides.size() == 1) return;
  print_by_measure({{"kind", "server_ratio"}, {"contender", sides[0].name}},
                   sides[0].rounds.front(), [&](cli::Record& record, const Reading& reading) {
                     if (const auto ratio = ratio_of(sides, reading))
                       ratio->add_to(record, reading.key);
                   });
}

void ServerReport::figures_table(std::span<const Side> sides) {
  std::vector<cli::Column> columns{{"figure", cli::Align::left}};
  for (const Side& side : sides) columns.push_back({side.name});
  if (sides.size() == 2) columns.insert(columns.end(), {{"ratio"}, {"target", cli::Align::left}});
  Rows rows;
  for (const Reading& reading : sides[0].rounds.front()) {
    if (reading.title.empty()) continue;
    std::vector<std::string>& row = rows.emplace_back(1, reading.title);
    for (const Side& side : sides) row.push_back(spread_of(side, reading).text(reading.decimals));
    if (const auto ratio = ratio_of(sides, reading)) {
      row.push_back(ratio->text(2));
      if (const auto target = reading.target)
        row.push_back(
            fmt::format("{:.1f} {}", *target, ratio->median <= *target ? "met" : "missed"));
    }
    row.resize(columns.size());
  }
  table("Medians of the rounds (lowest-highest)", columns, rows);
}

void ServerReport::account_table(const Side& side) {
  Round account = side.rounds.front();
  std::erase_if(account, [](const Reading& reading) { return !reading.title.empty(); });
  if (account.empty()) return;
  const std::vector<std::string> measures = distinct(account, &Reading::measure);
  std::vector<cli::Column> columns{{"from INFO", cli::Align::left}};
  for (const std::string& measure : measures) columns.push_back({measure});
  Rows rows;
  for (const std::string& key : distinct(account, &Reading::key)) {
    const int decimals = std::ranges::find(account, key, &Reading::key)->decimals;
    std::vector<std::string>& row = rows.emplace_back(1, key);
    for (const std::string& measure : measures) {
      const std::vector<double> values = side.values(measure, key);
      row.push_back(values.empty() ? "" : Spread(values).text(decimals));
    }
  }
  table(side.name + "'s own account of each measure (a max is since it started)", columns, rows);
}

void ServerReport::servers(std::span<const Side> sides) {
  if (json_) summary_records(sides);
  figures_table(sides);
  add_latency_chart(page_, sides);
  if (!json_) fmt::print("{}", latency_text(sides));
  for (const Side& side : sides) account_table(side);
}

}  // namespace tessera::compare
