#include "tools/report/logs.hpp"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "tools/report/analysis.hpp"
#include "tools/report/line_reader.hpp"
#include "tools/report/scanner.hpp"

namespace tessera::report {
namespace {

struct Line {
  Decorations decorations;
  Message message;
};

/// Tells one file's log lines from the program's own output.
class Sieve {
 public:
  std::optional<Line> pass(std::string_view text) {
    const Decorations decorations = split_decorations(text);
    if (decorated_ && !decorations.present) return {};
    const Message message = parse_message(decorations.message);
    if (decorations.gc_tags || message.gc_id ||
        message.is<UsingCollector, TesseraBanner, Safepoint>()) {
      // JDK 8 words its safepoint lines as JDK 11 does.
      unified_ |= decorations.present || !message.is<Safepoint>();
      decorated_ |= decorations.present;
      tagged_ |= decorations.gc_tags;
    } else if (!unified_ || tagged_ || message.is<std::monostate>()) {
      legacy_ |= !unified_ && (contains(text, "[GC ") || contains(text, "[Full GC") ||
                               contains(text, "[GC[") || text.starts_with("CommandLine flags:"));
      return {};
    }
    return Line{decorations, message};
  }

  [[nodiscard]] bool unified() const { return unified_; }
  [[nodiscard]] bool legacy() const { return legacy_; }

 private:
  bool unified_ = false;
  bool decorated_ = false;
  bool tagged_ = false;
  bool legacy_ = false;
};

/// A file, and what its first buffer says about its place among the others.
struct Source {
  std::string path;
  /// Kept only for what cannot be opened twice, so that a large set needs one buffer.
  std::unique_ptr<LineReader> reader;
  bool unified = false;
  bool has_header = false;
  std::optional<double> wall;
  std::optional<double> seconds;
  std::optional<std::int64_t> gc_id;

  [[nodiscard]] std::string name() const { return path == "-" ? "standard input" : path; }
  [[nodiscard]] bool may_continue() const { return unified && (!has_header || gc_id > 0); }

  /// "gc.log" for "gc.log.3".
  [[nodiscard]] std::string set_name() const {
    const std::size_t dot = path.find_last_not_of("0123456789");
    const bool numbered = dot != std::string::npos && path[dot] == '.';
    return std::filesystem::path(numbered ? path.substr(0, dot) : path).lexically_normal();
  }
};

Source peek(const std::string& path) {
  Source source;
  source.path = path;
  source.reader = std::make_unique<LineReader>(path);
  Sieve sieve;
  for (Scanner in(source.reader->ahead()); !source.gc_id && !in.rest().empty();) {
    const auto whole = in.until("\n");
    const auto line = sieve.pass(whole ? *whole : std::exchange(in, Scanner({})).rest());
    if (!line) continue;
    if (!source.seconds) {
      source.wall = line->decorations.wall;
      source.seconds = line->decorations.seconds();
    }
    source.has_header |= line->message.is<UsingCollector>();
    source.gc_id = line->message.gc_id;
  }
  source.unified = sieve.unified();
  if (path != "-" && std::filesystem::is_regular_file(path)) source.reader.reset();
  return source;
}

std::string_view describe_other_file(std::string_view start) {
  if (start.empty()) return "is empty";
  if (start.starts_with("\x1f\x8b")) return "is compressed; pipe it through zcat";
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    return "is UTF-16; pipe it through iconv -f UTF-16 -t UTF-8";
  }
  return "is not a GC log: it has no line that -Xlog:gc writes";
}

struct Log {
  std::set<std::string> set_names;
  Analysis analysis;
  bool readable = false;
  std::string complaint;
};

void read(Source& source, Log& log) {
  const auto reader =
      source.reader ? std::move(source.reader) : std::make_unique<LineReader>(source.path);
  const std::string_view otherwise = describe_other_file(reader->ahead());
  log.set_names.insert(source.set_name());
  log.analysis.begin_file(source.name(), source.gc_id);
  Sieve sieve;
  while (const auto text = reader->next()) {
    if (const auto line = sieve.pass(*text)) log.analysis.add(line->decorations, line->message);
  }
  if (sieve.unified()) {
    log.readable = true;
    if (reader->ended_in_mid_line()) {
      log.analysis.note(source.name() + " ends without a newline; its last line may be cut off.");
    }
    return;
  }
  log.complaint = source.name() + " ";
  log.complaint += sieve.legacy() ? "is a GC log of JDK 8 or older; only the unified format "
                                    "(-Xlog:gc*, JDK 11 and later) can be read"
                                  : otherwise;
  log.analysis.note(log.complaint + ".");
}

Log& log_for(const Source& source, std::deque<Log>& logs) {
  const std::string set_name = source.set_name();
  for (Log& log : logs) {
    if (log.set_names.contains(set_name)) return log;
  }
  for (Log& log : logs) {
    if (source.may_continue() && log.readable &&
        log.analysis.is_continued_by(source.seconds, source.gc_id)) {
      return log;
    }
  }
  return logs.emplace_back();
}

}  // namespace

std::vector<Figures> read_logs(std::span<const std::string> paths) {
  std::vector<Source> sources;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    // Overlapping wildcards name a file twice.
    if (seen.insert(std::filesystem::absolute(path).lexically_normal()).second) {
      sources.push_back(peek(path));
    }
  }
  // Rotation reuses numbers in a ring, so names say nothing about order.
  std::ranges::stable_sort(sources, {}, [](const Source& source) {
    return std::tuple(source.wall, source.seconds, source.may_continue(), !source.gc_id,
                      source.gc_id);
  });

  std::deque<Log> logs;
  for (Source& source : sources) read(source, log_for(source, logs));

  std::vector<Figures> all;
  for (Log& log : logs) {
    if (!log.readable) throw std::runtime_error(log.complaint);
    all.push_back(std::move(log.analysis).finish());
  }
  // Logs appear in the order that they were named.
  std::ranges::stable_sort(all, {}, [paths](const Figures& figures) {
    return std::ranges::find_first_of(paths, figures.files) - paths.begin();
  });
  return all;
}

}  // namespace tessera::report
