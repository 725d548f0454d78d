#include "tools/heap/render.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "tools/cli/output.hpp"
#include "tools/files/input.hpp"
#include "tools/html/page.hpp"

namespace tessera::leaks {
namespace {

constexpr cli::Align left = cli::Align::left;
constexpr double bytes_per_mib = 1 << 20;

struct Section {
  std::string title;
  std::vector<cli::Column> columns;
  std::vector<std::vector<std::string>> rows{};
};

std::string size(std::int64_t bytes) {
  constexpr std::int64_t step = 1024;
  if (std::abs(bytes) < step) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes) / step;
  std::size_t unit = 0;
  for (; std::abs(value) >= step && unit + 1 < units.size(); ++unit) value /= step;
  return fmt::format("{:.1f} {}", value, units[unit]);
}

std::string count(std::int64_t number) {
  constexpr std::ptrdiff_t group = 3;
  std::string digits = std::to_string(std::abs(number));
  for (auto at = std::ssize(digits) - group; at > 0; at -= group)
    digits.insert(digits.begin() + at, ',');
  return number < 0 ? "-" + digits : digits;
}

std::string with_sign(const std::string& figure) {
  return figure.starts_with('-') ? figure : "+" + figure;
}

/// A path on one line, as in "thread main > Server.cache".
std::string in_short(std::span<const PathStep> path) {
  std::string text;
  bool after_roots = true;
  for (const PathStep& step : path) {
    if (step.skipped > 0) text += " ... ";
    text += after_roots ? (text.empty() ? "" : " > ") + step.type.name : step.edge;
    after_roots = step.type.role == Type::Role::roots;
  }
  return text.empty() ? "the root" : text;
}

/// The path to a sample passes through its holder, unless that is the root.
std::string place_of(const HolderRow& row) {
  for (std::size_t size = row.path.size() - (row.holder.contents ? 1 : 0); size > 0; --size) {
    if (row.path[size - 1].type.name == row.type) return in_short(std::span(row.path).first(size));
  }
  return "several roots";
}

std::string holder_of(const HolderRow& row) {
  return row.holder.count > 1 ? count(row.holder.count) + " x " + row.type : row.type;
}

std::string contents_of(const HolderRow& row, bool compares) {
  if (!row.holder.contents) return {};
  const Contents& contents = *row.holder.contents;
  std::string text = count(contents.objects) + " x " + row.contents_type;
  return compares ? text + " (" + with_sign(count(contents.more_objects)) + ")" : text;
}

std::string headline(const Answer& answer) {
  if (answer.question.object) {
    const ObjectRow& row = answer.objects.front();
    return fmt::format("{} at {} retains {}.", row.type, in_short(row.path),
                       size(static_cast<std::int64_t>(row.retained_bytes)));
  }
  if (answer.holders.empty()) return answer.compares() ? "Nothing grew." : "The heap is empty.";
  const HolderRow& row = answer.holders.front();
  std::string text =
      fmt::format("{} at {} {} {}", holder_of(row), place_of(row),
                  answer.compares() ? "grew by" : "retains", size(row.holder.growth));
  if (row.holder.contents) text += ", and holds " + contents_of(row, answer.compares());
  return text + ".";
}

Section totals(const Answer& answer) {
  Section section{"Totals", {{"snapshot", left}, {"objects"}, {"size"}}};
  const auto add = [&](const std::string& name, const Amount& amount) {
    section.rows.push_back({name, count(amount.objects), size(amount.bytes)});
  };
  if (answer.compares()) add(files::name_of(*answer.question.earlier), answer.reachable.before);
  add(files::name_of(answer.question.later), answer.reachable.now);
  if (answer.unreachable.objects > 0) add("and no longer reachable", answer.unreachable);
  return section;
}

Section holders(const Answer& answer) {
  Section section{"Holders",
                  {{"#"}, {"retained"}, {"holder", left}, {"holds", left}, {"at", left}}};
  if (answer.compares()) section.columns.insert(section.columns.begin() + 1, {"growth"});
  for (const HolderRow& row : answer.holders) {
    auto& cells = section.rows.emplace_back(
        std::vector{std::to_string(section.rows.size() + 1), size(row.holder.bytes), holder_of(row),
                    contents_of(row, answer.compares()), place_of(row)});
    if (answer.compares()) cells.insert(cells.begin() + 1, with_sign(size(row.holder.growth)));
  }
  return section;
}

Section types(const Answer& answer) {
  Section section{"Types", {{"size"}, {"objects"}, {"type", left}}};
  if (answer.compares())
    section.columns.insert(section.columns.begin(), {{"growth"}, {"more objects"}});
  for (const auto& [type, change] : answer.types) {
    auto& cells = section.rows.emplace_back(
        std::vector{size(change.now.bytes), count(change.now.objects), type});
    if (!answer.compares()) continue;
    cells.insert(cells.begin(), {with_sign(size(change.growth().bytes)),
                                 with_sign(count(change.growth().objects))});
  }
  return section;
}

Section objects(const Answer& answer) {
  Section section{answer.question.object ? "Object" : "Objects that retain most",
                  {{"retained"}, {"size"}, {"id"}, {"type", left}, {"at", left}}};
  for (const ObjectRow& row : answer.objects) {
    section.rows.push_back({size(static_cast<std::int64_t>(row.retained_bytes)),
                            size(static_cast<std::int64_t>(row.bytes)), std::to_string(row.id),
                            row.type, in_short(row.path)});
  }
  return section;
}

Section steps(std::string title, const Path& path) {
  Section section{std::move(title), {{"id"}, {"reference", left}, {"type", left}}};
  for (const PathStep& step : path) {
    if (step.skipped > 0) {
      section.rows.push_back(
          {"", count(static_cast<std::int64_t>(step.skipped)) + " more steps", ""});
    }
    section.rows.push_back({std::to_string(step.id), step.edge, step.type.name});
  }
  return section;
}

/// With the paths of the first `paths` holders.
std::vector<Section> sections_of(const Answer& answer, std::size_t paths) {
  std::vector<Section> sections{holders(answer)};
  for (std::size_t i = 0; i < std::min(paths, answer.holders.size()); ++i) {
    sections.push_back(
        steps(fmt::format("Shortest path into holder {}", i + 1), answer.holders[i].path));
  }
  sections.push_back(types(answer));
  sections.push_back(objects(answer));
  if (answer.question.object)
    sections.push_back(steps("Shortest path", answer.objects.front().path));
  sections.push_back(totals(answer));
  std::erase_if(sections, [](const Section& section) { return section.rows.empty(); });
  return sections;
}

/// Null unless there were two snapshots.
cli::JsonValue compared(const Answer& answer, std::int64_t growth) {
  return answer.compares() ? cli::JsonValue(growth) : nullptr;
}

std::string line_with_path(const cli::Record& record, const Path& path) {
  std::string list;
  for (const PathStep& step : path) {
    cli::Record each{{"reference", step.edge}, {"type", step.type.name}, {"id", step.id}};
    if (step.skipped > 0) each.emplace_back("steps_left_out", step.skipped);
    list += (list.empty() ? "" : ",") + cli::to_json(each);
  }
  std::string line = cli::to_json(record);
  return line.insert(line.size() - 1, ",\"path\":[" + list + "]") + '\n';
}

}  // namespace

std::string render_text(const Answer& answer) {
  // The table has the others in short, and the page in full.
  constexpr std::size_t paths = 3;
  std::string text = cli::printable(headline(answer)) + '\n';
  for (const Section& section : sections_of(answer, paths)) {
    cli::Table table(section.columns);
    for (const auto& row : section.rows) table.add_row(row);
    text += "\n" + section.title + "\n" + table.render();
  }
  return text;
}

std::string render_json(const Answer& answer) {
  std::string lines;
  for (const HolderRow& row : answer.holders) {
    const auto& contents = row.holder.contents;
    lines += line_with_path(
        {{"record", "holder"},
         {"type", row.type},
         {"count", row.holder.count},
         {"at", place_of(row)},
         {"retained_bytes", row.holder.bytes},
         {"growth_bytes", compared(answer, row.holder.growth)},
         {"holds_type", contents ? cli::JsonValue(row.contents_type) : nullptr},
         {"holds_objects", contents ? cli::JsonValue(contents->objects) : nullptr},
         {"holds_growth_objects", contents ? compared(answer, contents->more_objects) : nullptr}},
        row.path);
  }
  const auto add_change = [&](cli::Record record, const Change& change) {
    record.insert(record.end(), {{"objects", change.now.objects},
                                 {"bytes", change.now.bytes},
                                 {"growth_objects", compared(answer, change.growth().objects)},
                                 {"growth_bytes", compared(answer, change.growth().bytes)}});
    lines += cli::to_json(record) + '\n';
  };
  for (const TypeRow& row : answer.types)
    add_change({{"record", "type"}, {"type", row.type}}, row.change);
  for (const ObjectRow& row : answer.objects) {
    lines += line_with_path({{"record", "object"},
                             {"type", row.type},
                             {"id", row.id},
                             {"at", in_short(row.path)},
                             {"bytes", row.bytes},
                             {"retained_bytes", row.retained_bytes}},
                            row.path);
  }
  add_change({{"record", "totals"},
              {"unreachable_objects", answer.unreachable.objects},
              {"unreachable_bytes", answer.unreachable.bytes}},
             answer.reachable);
  return lines;
}

std::string render_html(const Answer& answer) {
  html::Page page("Heap report");
  page.callout(headline(answer), "");
  std::vector<html::Card> cards{{"objects", count(answer.reachable.now.objects)},
                                {"size", size(answer.reachable.now.bytes)}};
  if (answer.compares())
    cards.push_back({"growth", with_sign(size(answer.reachable.growth().bytes))});
  page.cards(cards);
  std::vector<html::Bar> bars;
  for (const HolderRow& row : answer.holders) {
    // Without a template's arguments, which would crowd out the chart.
    bars.push_back({fmt::format("{}. {}", bars.size() + 1, row.type.substr(0, row.type.find('<'))),
                    static_cast<double>(row.holder.growth) / bytes_per_mib, 0});
  }
  if (!bars.empty())
    page.bars(answer.compares() ? "Growth by holder" : "Size by holder", "MiB", bars);
  for (const auto& [title, columns, rows] : sections_of(answer, answer.holders.size())) {
    page.table(title, columns, rows);
  }
  return page.render();
}

}  // namespace tessera::leaks
