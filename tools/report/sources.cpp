#include "tools/report/sources.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "tools/files/input.hpp"
#include "tools/report/line_reader.hpp"
#include "tools/report/scanner.hpp"
#include "tools/report/survey.hpp"

namespace tessera::report {
namespace {

namespace fs = std::filesystem;
using Store = std::shared_ptr<Spool::Store>;

std::string_view without_gz(std::string_view path) {
  return path.substr(0, path.size() - (path.ends_with(".gz") ? 3 : 0));
}

/// "gc.log" for "gc.log.3", "gc.log.3.gz" and "gc.log-20250301". But "gc.log-2" is another heap's.
std::string set_of(const std::string& path) {
  constexpr std::size_t date_digits = 8;
  constexpr std::string_view extension = ".log";
  std::string_view name = without_gz(path);
  const std::size_t tail = name.find_last_not_of("0123456789.-_") + 1;
  const std::size_t dot = name.rfind('.');
  if (dot != std::string_view::npos && is_whole_number(name.substr(dot + 1))) {
    name = name.substr(0, dot);
  } else if (name.substr(0, tail).ends_with(extension) && name.size() - tail > date_digits) {
    name = name.substr(0, tail);
  }
  return fs::path(name).lexically_normal();
}

std::set<std::string> files_in(const fs::path& folder, std::error_code& error) {
  std::set<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::error_code broken_link;
    if (entry.is_regular_file(broken_link)) paths.insert(entry.path());
  }
  return paths;
}

std::vector<Source> list_files(std::span<const std::string> arguments) {
  std::vector<Source> listed;
  std::map<fs::path, std::string> seen;
  const auto add = [&](const std::string& path, bool in_folder) {
    // Overlapping wildcards name a file twice, and gzip can leave its input behind.
    const auto [twin, is_first] =
        seen.emplace(fs::absolute(without_gz(path)).lexically_normal(), path);
    if (!is_first && (twin->second == path ||
                      LineReader(twin->second).opening() == LineReader(path).opening())) {
      return;
    }
    listed.push_back({.path = path, .set = set_of(path), .dispensable = in_folder});
  };
  for (const std::string& argument : arguments) {
    std::error_code error;
    if (argument == "-" || !fs::is_directory(argument, error)) {
      add(argument, false);
      continue;
    }
    const std::set<std::string> paths = files_in(argument, error);
    if (error) throw std::system_error(error, "cannot list " + argument);
    if (paths.empty()) throw std::runtime_error(argument + " is a folder with no files in it");
    for (const std::string& path : paths) add(path, true);
  }
  return listed;
}

/// For a file that rotation has just emptied.
std::string point_to_set(const Source& file) {
  std::error_code unlistable;
  const fs::path path = fs::absolute(file.path);
  for (const std::string& other : files_in(path.parent_path(), unlistable)) {
    if (other != path && set_of(other) == set_of(path)) {
      return "; its rotated files are " + file.set + "*";
    }
  }
  return {};
}

/// The first pass over a file, and for a pipe the only one.
Arrangement survey_file(Source& file, ProcessNames& names, const Store& store) {
  // One can come of files that were joined out of order.
  constexpr std::uint64_t most_returns = 1;
  const std::string name = files::name_of(file.path);
  LineReader reader(file.path);
  if (const auto package = describe_package(reader.opening()); !package.empty()) {
    file.complaint = name + " " + std::string(package);
    return {};
  }
  if (file.path == "-" || !fs::is_regular_file(file.path)) {
    file.spool.emplace(store, Direction::oldest_first);
  }
  Sieve sieve;
  Survey survey(names);
  while (const auto text = reader.next()) {
    const auto line = sieve.pass(*text);
    if (line) survey.add(*line);
    if (line && file.spool) file.spool->add(*text);
  }
  if (!sieve.unified()) {
    file.complaint = name + " " + std::string(sieve.complaint(reader.opening()));
    if (reader.opening().empty()) {
      file.dispensable = true;
      file.complaint += point_to_set(file);
    }
    return {};
  }
  if (reader.ended_in_mid_line()) {
    file.notes.push_back(name + " ends abruptly; its last line may be cut off.");
  }
  const Arrangement arrangement = survey.arrangement();
  if (arrangement.returns > most_returns) {
    throw std::runtime_error(
        name +
        " mixes the lines of several processes, or repeats lines, and nothing in them says which "
        "is whose; give each process its own file (%p in the name), or add the pid decorator");
  }
  if (arrangement.returns > 0) {
    file.notes.push_back(name + " has collections out of order; it may mix several processes.");
  }
  return arrangement;
}

void divide(const Source& file, const Arrangement& arrangement, ProcessNames& names,
            const Store& store, std::vector<Source>& sources) {
  std::map<std::string, std::size_t, std::less<>> indices;
  file.for_each([&](const Line& line) {
    const std::string_view process = names.of(line, arrangement.division);
    auto found = indices.find(process);
    if (found == indices.end()) {
      if (indices.size() == ProcessNames::most) {
        throw std::runtime_error(files::name_of(file.path) + " has more than " +
                                 std::to_string(ProcessNames::most) + " processes");
      }
      found = indices.emplace(process, sources.size()).first;
      sources.push_back({.path = file.path,
                         .set = file.set,
                         .process = std::string(process),
                         .notes = file.notes,
                         .spool = Spool(store, arrangement.direction)});
    }
    sources[found->second].spool->add(line.text);
    return true;
  });
}

}  // namespace

void Source::for_each(const std::function<bool(const Line&)>& visit) const {
  Sieve sieve;
  const auto sift = [&](std::string_view text) {
    const auto line = sieve.pass(text);
    return !line || visit(*line);
  };
  if (spool) return spool->for_each(sift);
  LineReader reader(path);
  while (const auto text = reader.next()) {
    if (!sift(*text)) return;
  }
}

std::vector<Source> sources_of(std::span<const std::string> arguments) {
  // A process may be alone in one file of a set, so all are divided alike.
  struct Set {
    ProcessNames names;
    Division division = Division::none;
  };
  const Store store = std::make_shared<Spool::Store>();
  std::vector<Source> listed = list_files(arguments);
  std::map<std::string, Set> sets;
  std::vector<Direction> directions;
  for (Source& file : listed) {
    Set& set = sets[file.set];
    const Arrangement arrangement = survey_file(file, set.names, store);
    set.division = std::max(set.division, arrangement.division);
    directions.push_back(arrangement.direction);
  }
  std::vector<Source> sources;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    Source& file = listed[i];
    Set& set = sets[file.set];
    if (file.complaint.empty() &&
        (set.division != Division::none || directions[i] == Direction::newest_first)) {
      divide(file, {set.division, directions[i]}, set.names, store, sources);
    } else {
      sources.push_back(std::move(file));
    }
  }
  return sources;
}

}  // namespace tessera::report
