#include "tools/report/decorations.hpp"

#include <chrono>
#include <cstddef>

#include "tools/report/scanner.hpp"

namespace tessera::report {
namespace {

/// Seconds since 1970 of "2025-03-01T12:00:00.123+0100".
std::optional<double> parse_date(std::string_view text) {
  if (text.size() < 19 || text[4] != '-' || text[7] != '-' || text[10] != 'T') return {};
  const auto field = [text](std::size_t at, std::size_t size) {
    return static_cast<int>(Scanner(text.substr(at, size)).number().value_or(0));
  };
  const std::chrono::sys_days day = std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
  Scanner in(text.substr(17));
  double seconds = in.number().value_or(0) + field(14, 2) * 60.0 + field(11, 2) * 3600.0;
  if (const std::string_view zone = in.rest(); zone.size() >= 5) {
    const int minutes = field(text.size() - zone.size() + 1, 2) * 60 + field(text.size() - 2, 2);
    seconds += (zone.front() == '-' ? 60.0 : -60.0) * minutes;
  }
  return seconds + static_cast<double>(day.time_since_epoch().count()) * 86400;
}

bool read_clock(std::string_view field, Decorations& out) {
  // No process has been up since 1973, and no log was written before it.
  constexpr double longest_uptime_ms = 1e11;
  Scanner in(field);
  const auto value = in.number();
  if (!value) return false;
  if (in.rest() == "s") {
    out.uptime = value;
  } else if (in.rest() == "ms") {
    auto& clock = *value < longest_uptime_ms ? out.uptime : out.wall;
    if (!clock) clock = *value / 1e3;
  } else if (in.rest() == "ns") {
    out.monotonic = *value / 1e9;
  } else if (const auto wall = parse_date(field)) {
    out.wall = wall;
    if (out.date.empty()) out.date = field.substr(0, 40);
  } else {
    return false;
  }
  return true;
}

bool read_field(std::string_view field, Decorations& out) {
  const std::string_view first_tag = field.substr(0, field.find(','));
  if (first_tag == "gc" || first_tag == "safepoint") {
    out.gc_tags = true;
    return true;
  }
  return field == "info" || field == "debug" || field == "trace" || field == "warning" ||
         field == "error" || read_clock(field, out);
}

/// Consumes a run of adjacent bracketed fields.
[[gnu::flatten]] Decorations read_run(Scanner& in) {
  Decorations out;
  while (in.take("[")) {
    const auto field = in.until("]");
    if (!field) {
      in = Scanner({});
      return {};
    }
    // The program may have left a bracket open before the JVM began its line.
    const std::string_view text = trimmed(field->substr(field->rfind('[') + 1));
    if (read_field(text, out)) {
      out.present = true;
    } else if (is_whole_number(text)) {
      if (out.pid.empty()) out.pid = text;
    } else if (out.host.empty()) {
      out.host = text;
    }
  }
  out.message = trimmed(in.rest());
  return out;
}

}  // namespace

Decorations split_decorations(std::string_view line) {
  Scanner in(line);
  in.take("\xEF\xBB\xBF");
  Decorations first = read_run(in);
  while (!first.gc_tags && contains(in.rest(), "[")) {
    in = Scanner(in.rest().substr(in.rest().find('[')));
    const std::string_view prefix = line.substr(0, line.size() - in.rest().size());
    Decorations later = read_run(in);
    later.prefix = prefix;
    const bool follows_prefix = !first.present || first.message.starts_with('[');
    if (later.gc_tags ||
        (later.seconds() && (follows_prefix || later.message.starts_with("GC(")))) {
      return later;
    }
  }
  return first;
}

}  // namespace tessera::report
