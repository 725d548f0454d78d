// One self-contained HTML page that works offline. Every string given to it is shown as text.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/cli/output.hpp"

namespace tessera::html {

enum class Mark { line, dashes, dots };

/// The y of a point that is missing. No line crosses it.
inline constexpr double gap = std::numeric_limits<double>::quiet_NaN();

struct Series {
  std::string name;
  Mark mark;
  std::vector<std::pair<double, double>> points;
};

struct Axis {
  std::string title;
  bool logarithmic = false;
  std::optional<double> max{};
};

struct Bar {
  std::string label;
  double value;
  double margin;  ///< Drawn as a whisker to each side.
};

struct Card {
  std::string label;
  std::string value;
};

/// Parts appear in the order that they are added.
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  void heading(std::string_view text);
  void paragraph(std::string_view text);
  /// A row of headline figures.
  void cards(const std::vector<Card>& cards);
  void callout(std::string_view headline, std::string_view detail);
  /// Series without points are left out, and so is a chart without any.
  void chart(std::string_view title, const Axis& x, const Axis& y,
             const std::vector<Series>& series);
  void bars(std::string_view title, std::string_view axis, const std::vector<Bar>& bars);
  void table(std::string_view title, const std::vector<cli::Column>& columns,
             const std::vector<std::vector<std::string>>& rows);

  [[nodiscard]] std::string render() const;

 private:
  std::string title_;
  std::string body_;
};

/// Safe between tags and inside a double-quoted attribute.
std::string escaped(std::string_view text);

/// Throws if the file cannot be written in full.
void save(const std::string& path, std::string_view page);

}  // namespace tessera::html
