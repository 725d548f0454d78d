#include "tools/html/svg.hpp"

#include <fmt/core.h>
#include <array>
#include <cmath>
#include <set>

namespace tessera::html {
namespace {

// The edges of the plot. The legend is to its right.
constexpr double plot_left = 70;
constexpr double plot_right = 580;
constexpr double plot_top = 45;
constexpr double plot_bottom = 350;

/// Those of page.js.
constexpr std::array palette{"#2f7ed8", "#e07b1a", "#7f8a9c", "#2a9d6f", "#b5509c",
                             "#d1453b", "#1aa7b8", "#8c6d31", "#6f5bd0", "#a3a318"};

/// Maps values to pixels.
struct Scale {
  double low;
  double high;
  double from;
  double to;

  double operator()(double value) const {
    return from + (to - from) * (high == low ? 0.5 : (value - low) / (high - low));
  }
};

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     escaped(text));
}

std::string grid_line(double x1, double y1, double x2, double y2) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='#dfe3ea'/>\n", x1, y1, x2, y2);
}

/// The line with its entry in the legend. `y_of` takes a logarithm.
std::string draw(const Series& line, std::size_t index, const Scale& x_of, const Scale& y_of) {
  const double legend_y = plot_top + 10 + 20 * static_cast<double>(index);
  std::string path = fmt::format("M{} {}h24", plot_right + 16, legend_y);
  std::string dots;
  bool joined = false;
  for (const auto& [x, y] : line.points) {
    if (!std::isnan(y)) {
      path += fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', x_of(x), y_of(std::log2(y)));
      dots += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='3'/>", x_of(x), y_of(std::log2(y)));
    }
    joined = !std::isnan(y) && line.mark != Mark::dots;
  }
  return fmt::format(
             "<path d='{0}' fill='none' stroke='{1}' stroke-width='2' stroke-dasharray='{2}'/>\n"
             "<g fill='{1}'>{3}</g>\n",
             path, palette.at(index % palette.size()), line.mark == Mark::dashes ? "6 4" : "none",
             dots) +
         label(plot_right + 46, legend_y + 4, "start", line.name);
}

}  // namespace

std::string svg_chart(std::string_view title, std::string_view x_title, std::string_view y_title,
                      const std::vector<Series>& series) {
  std::set<double> xs;
  std::set<double> logs;
  for (const Series& line : series) {
    for (const auto& [x, y] : line.points) {
      xs.insert(x);
      if (!std::isnan(y)) logs.insert(std::log2(y));
    }
  }
  if (xs.empty()) xs = {0};
  if (logs.empty()) logs = {0};
  const Scale x_of{*xs.begin(), *xs.rbegin(), plot_left, plot_right};
  const Scale y_of{std::floor(*logs.begin()), std::ceil(*logs.rbegin()), plot_bottom, plot_top};

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='400' viewBox='0 0 760 400' "
      "font-family='sans-serif' font-size='13' fill='#1c2330'>\n"
      "<rect width='760' height='400' fill='#fff'/>\n";
  const double middle = (plot_left + plot_right) / 2;
  svg += label(middle, 25, "middle", title);
  svg += label(middle, plot_bottom + 40, "middle", x_title);
  svg += "<g transform='rotate(-90)'>" +
         label(-(plot_top + plot_bottom) / 2, 18, "middle", y_title) + "</g>\n";
  for (const double x : xs) {
    svg += grid_line(x_of(x), plot_top, x_of(x), plot_bottom);
    svg += label(x_of(x), plot_bottom + 18, "middle", fmt::format("{:g}", x));
  }
  for (int power = static_cast<int>(y_of.low); power <= y_of.high; ++power) {
    svg += grid_line(plot_left, y_of(power), plot_right, y_of(power));
    svg += label(plot_left - 8, y_of(power) + 4, "end", fmt::format("{:.3g}", std::exp2(power)));
  }
  for (std::size_t i = 0; i < series.size(); ++i) svg += draw(series[i], i, x_of, y_of);
  return svg + "</svg>\n";
}

}  // namespace tessera::html
