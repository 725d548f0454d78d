#include "tools/html/page.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstddef>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "tools/html/assets.hpp"

namespace tessera::html {

NLOHMANN_JSON_SERIALIZE_ENUM(Mark,
                             {{Mark::line, "line"}, {Mark::dashes, "dashes"}, {Mark::dots, "dots"}})

namespace {

using Json = nlohmann::json;

Json describe(const Axis& axis) {
  return {{"title", axis.title},
          {"logarithmic", axis.logarithmic},
          {"max", axis.max ? Json(*axis.max) : Json()}};
}

/// In an attribute, the data needs no escaping rules other than those of all other text.
std::string canvas(std::string_view title, std::string_view kind, const Json& data) {
  return fmt::format(
      "<section><h3>{0}</h3><div class=\"chart\">"
      "<canvas role=\"img\" aria-label=\"{0}\" data-{1}=\"{2}\"></canvas></div></section>\n",
      escaped(title), kind, escaped(data.dump(-1, ' ', false, Json::error_handler_t::replace)));
}

std::string cell(std::string_view tag, const cli::Column& column, std::string_view text) {
  return fmt::format("<{0}{1}>{2}</{0}>", tag,
                     column.align == cli::Align::right ? " class=\"number\"" : "", escaped(text));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : cli::printable(text)) {
    switch (c) {
      case '&':
        out += "&amp;";
        break;
      case '<':
        out += "&lt;";
        break;
      case '>':
        out += "&gt;";
        break;
      case '"':
        out += "&quot;";
        break;
      default:
        out += c;
    }
  }
  return out;
}

void Page::heading(std::string_view text) { body_ += fmt::format("<h2>{}</h2>\n", escaped(text)); }

void Page::paragraph(std::string_view text) { body_ += fmt::format("<p>{}</p>\n", escaped(text)); }

void Page::cards(const std::vector<Card>& cards) {
  body_ += "<dl>";
  for (const auto& [label, value] : cards) {
    body_ += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", escaped(label), escaped(value));
  }
  body_ += "</dl>\n";
}

void Page::callout(std::string_view headline, std::string_view detail) {
  body_ +=
      fmt::format("<aside><strong>{}</strong>{}</aside>\n", escaped(headline), escaped(detail));
}

void Page::chart(std::string_view title, const Axis& x, const Axis& y,
                 const std::vector<Series>& series) {
  Json all = Json::array();
  for (const auto& [name, mark, points] : series) {
    if (!points.empty()) all.push_back({{"name", name}, {"mark", mark}, {"points", points}});
  }
  if (all.empty()) return;
  body_ += canvas(title, "chart", {{"x", describe(x)}, {"y", describe(y)}, {"series", all}});
}

void Page::bars(std::string_view title, std::string_view axis, const std::vector<Bar>& bars) {
  Json all = Json::array();
  for (const auto& [label, value, margin] : bars) {
    all.push_back({{"label", label}, {"value", value}, {"margin", margin}});
  }
  body_ += canvas(title, "bars", {{"axis", axis}, {"bars", all}});
}

void Page::table(std::string_view title, const std::vector<cli::Column>& columns,
                 const std::vector<std::vector<std::string>>& rows) {
  body_ += fmt::format("<section><h3>{}</h3><table>\n<tr>", escaped(title));
  for (const cli::Column& column : columns) body_ += cell("th", column, column.title);
  for (const auto& row : rows) {
    body_ += "</tr>\n<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) body_ += cell("td", columns.at(i), row[i]);
  }
  body_ += "</tr>\n</table></section>\n";
}

std::string Page::render() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<main>
<h1>{0}</h1>
{2}</main>
<script>{3}</script>
<script>{4}</script>
</body>
</html>
)",
                     escaped(title_), assets::page_css, body_, assets::chart_library,
                     assets::page_js);
}

void save(const std::string& path, std::string_view page) {
  std::ofstream file(path, std::ios::binary);
  file << page;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace tessera::html
