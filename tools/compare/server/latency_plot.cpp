#include "tools/compare/server/latency_plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tools/compare/spread.hpp"
#include "tools/html/svg.hpp"

namespace tessera::compare {
namespace {

struct Percentile {
  const char* key;
  const char* title;
  double nines;
};

constexpr std::array percentiles{
    Percentile{"p50_ms", "p50", 0.3},    Percentile{"p90_ms", "p90", 1},
    Percentile{"p99_ms", "p99", 2},      Percentile{"p999_ms", "p99.9", 3},
    Percentile{"p9999_ms", "p99.99", 4}, Percentile{"max_ms", "worst", 5}};

constexpr const char* plot_title = "Latency from when a request was due";
constexpr const char* nines_axis =
    "percentile, in nines: 2 is p99, 3 is p99.9, 5 the worst request";

bool has_latency(const Side& side, const Mix& mix) {
  return !side.values(mix.name, percentiles[0].key).empty();
}

/// At least a microsecond, so that it has a logarithm.
double median_ms(const Side& side, const Mix& mix, const Percentile& percentile) {
  return std::max(median_of(side.values(mix.name, percentile.key)), 1e-3);
}

std::vector<html::Series> latency_lines(std::span<const Side> sides) {
  std::vector<html::Series> lines;
  for (const Side& side : sides) {
    const std::string name = side.name.substr(0, side.name.find('-'));
    for (const Mix& mix : mixes) {
      if (!has_latency(side, mix)) continue;
      lines.push_back(
          {name + ", " + mix.title, name == "redis" ? html::Mark::dashes : html::Mark::line, {}});
      for (const Percentile& percentile : percentiles)
        lines.back().points.emplace_back(percentile.nines, median_ms(side, mix, percentile));
    }
  }
  return lines;
}

}  // namespace

std::string latency_text(std::span<const Side> sides) {
  // The axis runs from 0.01 to 1000 ms.
  constexpr int first_power = -2;
  constexpr int decades = 5;
  constexpr int decade_width = 12;
  constexpr int width = decades * decade_width;
  std::string text;
  for (const Mix& mix : mixes) {
    if (!has_latency(sides[0], mix)) continue;
    text += fmt::format("\n{:<12}", mix.title);
    for (int i = 0; i < decades; ++i)
      text += fmt::format("{:<{}g}", std::pow(10, first_power + i), decade_width);
    text += "1000 ms\n";
    for (const Percentile& percentile : percentiles) {
      std::string row(width + 1, ' ');
      for (std::size_t i = 0; i < row.size(); i += decade_width) row[i] = '.';
      for (const Side& side : sides) {
        const double x =
            (std::log10(median_ms(side, mix, percentile)) - first_power) * decade_width;
        char& cell = row[static_cast<std::size_t>(std::clamp<long>(std::lround(x), 0, width))];
        cell = cell == 'T' ? '=' : side.name.starts_with("redis") ? 'R' : 'T';
      }
      text += fmt::format("{:>10}  {}\n", percentile.title, row);
    }
  }
  return text.empty() ? text : text + "T is tessera-cache, R is Redis and = is both.\n";
}

std::string latency_picture(std::span<const Side> sides) {
  return html::svg_chart(plot_title, nines_axis, "ms", latency_lines(sides));
}

void add_latency_chart(html::Page& page, std::span<const Side> sides) {
  page.chart(plot_title, {nines_axis}, {"ms", true}, latency_lines(sides));
}

}  // namespace tessera::compare
