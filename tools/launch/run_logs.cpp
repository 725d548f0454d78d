#include "tools/launch/run_logs.hpp"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <fstream>
#include <span>
#include <system_error>

#include "os/standard_stream.hpp"

namespace tessera::launch {
namespace {

namespace fs = std::filesystem;

fs::path with_percents_doubled(const fs::path& folder) {
  std::string text;
  for (const char letter : folder.string()) text.append(letter == '%' ? 2 : 1, letter);
  return text;
}

/// A pattern for glob(3) that matches whatever "%p" and "%t" become.
std::string pattern_for(std::string_view name) {
  std::string pattern;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '%' && name[++at] != '%') {
      pattern += "[0-9]*";
    } else {
      if (std::string_view("*?[{},\\").find(name[at]) != std::string_view::npos) pattern += '\\';
      pattern += name[at];
    }
  }
  return pattern;
}

/// Null unless `log` names what a heap would append to, and all processes would therefore share.
std::FILE* open_if_stream(const std::string& log) {
  std::FILE* stream = nullptr;
  if (os::is_standard_stream(log)) {
    const int number = log == os::standard_output ? STDOUT_FILENO : STDERR_FILENO;
    stream = ::fdopen(::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  } else if (const fs::file_status status = fs::symlink_status(log);
             exists(status) && !is_regular_file(status)) {
    stream = std::fopen(log.c_str(), "ae");
  } else {
    return nullptr;
  }
  if (stream == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot open " + log);
  std::setvbuf(stream, nullptr, _IOLBF, 0);
  return stream;
}

}  // namespace

RunLogs::RunLogs(const Options& asked) {
  if (!asked.log.empty()) stream_.reset(open_if_stream(asked.log));
  if (asked.log.empty() || has_stream()) {
    name_ = with_percents_doubled(folder_.emplace().path()) / "%p.log";
    // Rotation would lose collections. But a trace has the same limit, which is then the user's.
    if (asked.trace.empty()) options_ = "log-size=1T,";
  } else {
    name_ = with_percents_doubled(fs::current_path()) / asked.log;
  }
  options_ += "log=" + name_;
  for (const auto& [path, version] : matches()) earlier_.insert(version);
}

std::map<std::string, RunLogs::Version> RunLogs::matches() const {
  // A second writer adds "-2" to the name, and rotation adds ".1".
  const std::string pattern = pattern_for(name_) + "{,[-.][0-9]*}";
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this process has one thread
  ::glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  std::map<std::string, Version> versions;
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    struct stat file {};
    if (::stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) continue;
    versions[path] = {file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
  }
  ::globfree(&found);
  return versions;
}

std::vector<std::string> RunLogs::files() const {
  std::vector<std::string> paths;
  for (const auto& [path, version] : matches()) {
    if (!earlier_.contains(version)) paths.push_back(path);
  }
  return paths;
}

void RunLogs::copy_to_stream() {
  if (!has_stream()) return;
  for (const auto& [path, version] : matches()) {
    off_t& copied = copied_[std::get<0>(version)];
    if (copied == std::get<1>(version)) continue;
    std::ifstream log(path);
    log.seekg(copied);
    for (std::string line; std::getline(log, line) && !log.eof(); copied += std::ssize(line)) {
      line += '\n';
      std::fputs(line.c_str(), stream_.get());
    }
  }
}

}  // namespace tessera::launch
