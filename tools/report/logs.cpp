#include "tools/report/logs.hpp"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "tools/files/input.hpp"
#include "tools/report/analysis.hpp"
#include "tools/report/scanner.hpp"
#include "tools/report/sources.hpp"

namespace tessera::report {
namespace {

/// What a source's first lines say about its place among the others.
struct Opening {
  const Source* source;
  bool has_events = false;
  bool has_header = false;
  bool is_tessera = false;
  std::optional<double> wall{};
  std::optional<double> seconds{};
  std::optional<std::int64_t> gc_id{};

  [[nodiscard]] bool may_continue() const { return !has_header || gc_id > 0; }
};

Opening peek(const Source& source) {
  // Of collections: more than any one pause of Tessera's has.
  int lines_left = 64;
  Opening opening{&source};
  source.for_each([&](const Line& line) {
    opening.has_events |= !line.message.is<std::monostate>();
    opening.is_tessera |= line.message.is_only_tesseras();
    if (opening.gc_id) return --lines_left > 0 || !opening.has_events;
    if (!opening.seconds) {
      opening.wall = line.decorations.wall;
      opening.seconds = line.decorations.seconds();
    }
    opening.has_header |= line.message.is<UsingCollector>();
    opening.gc_id = line.message.gc_id;
    return true;
  });
  return opening;
}

struct Log {
  const Source* first;
  std::set<std::string> sets{};
  Analysis analysis{};
};

Log& log_for(const Opening& opening, std::deque<Log>& logs) {
  const Source& source = *opening.source;
  for (Log& log : logs) {
    if (log.first->process == source.process && log.sets.contains(source.set)) return log;
  }
  for (Log& log : logs) {
    if (log.first->process == source.process && opening.may_continue() &&
        log.analysis.is_continued_by(opening.seconds, opening.gc_id)) {
      return log;
    }
  }
  return logs.emplace_back(Log{&source});
}

void read(const Opening& opening, Log& log) {
  const Source& source = *opening.source;
  log.first = std::min(log.first, &source);
  log.sets.insert(source.set);
  log.analysis.begin_file(files::name_of(source.path), opening.gc_id, opening.is_tessera);
  for (const std::string& note : source.notes) log.analysis.note(note);
  source.for_each([&](const Line& line) {
    log.analysis.add(line.decorations, line.message);
    return true;
  });
}

/// A file that cannot be read is an error, unless the rest can stand without it.
void excuse(const Source& source, std::deque<Log>& logs) {
  bool in_set = false;
  for (Log& log : logs) {
    if (!log.sets.contains(source.set)) continue;
    log.analysis.note(source.complaint + ".");
    in_set = true;
  }
  if (in_set) return;
  if (logs.empty() || !source.dispensable) throw std::runtime_error(source.complaint);
  logs.front().analysis.note(source.complaint + ".");
}

/// Leaves out the words that all processes of the set share, such as the host's name.
std::string distinctive_name(const Log& log, const std::deque<Log>& logs) {
  const std::string words = log.first->process + " ";
  std::string name;
  Scanner in(words);
  while (const auto word = in.until(" ")) {
    const std::string spaced = " " + std::string(*word) + " ";
    const bool shared = std::ranges::all_of(logs, [&](const Log& other) {
      return other.first->set != log.first->set ||
             contains(" " + other.first->process + " ", spaced);
    });
    if (!shared || *word == "pid") name.append(name.empty() ? "" : " ").append(*word);
  }
  return name.empty() ? log.first->process : name;
}

}  // namespace

std::vector<Figures> read_logs(std::span<const std::string> arguments) {
  const std::vector<Source> sources = sources_of(arguments);
  std::vector<Opening> openings;
  for (const Source& source : sources) {
    if (!source.complaint.empty()) continue;
    const Opening opening = peek(source);
    if (opening.has_events || source.process.empty()) openings.push_back(opening);
  }
  // Rotation reuses numbers in a ring, so names say nothing about order.
  std::ranges::stable_sort(openings, {}, [](const Opening& each) {
    return std::tuple(each.wall, each.seconds, each.may_continue(), !each.gc_id, each.gc_id);
  });

  std::deque<Log> logs;
  for (const Opening& opening : openings) read(opening, log_for(opening, logs));
  // Logs appear in the order that they were named, which is that of `sources`.
  std::ranges::sort(logs, {}, &Log::first);
  for (const Source& source : sources) {
    if (!source.complaint.empty()) excuse(source, logs);
  }

  std::vector<Figures> all;
  for (Log& log : logs) {
    all.push_back(std::move(log.analysis).finish());
    all.back().process = distinctive_name(log, logs);
  }
  return all;
}

}  // namespace tessera::report
