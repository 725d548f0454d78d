#include "tools/barriers/children.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

namespace tessera::costs {

Scratch::Scratch() {
  std::string name = absolute(std::filesystem::temp_directory_path() / "tessera-XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + name);
  }
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  remove_all(folder_, ignored);
}

std::string Scratch::pattern(const std::string& name) const {
  std::string escaped;
  for (const char letter : folder_.native()) escaped.append(letter == '%' ? 2 : 1, letter);
  return escaped + '/' + name;
}

std::vector<std::string> Scratch::lines() const {
  std::vector<std::string> lines;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  return lines;
}

std::string run_child(const std::string& what, const std::vector<std::string>& command_line,
                      const cli::Environment& environment) {
  cli::ProcessResult result = cli::run_process(command_line, environment);
  if (result.status == 0) return std::move(result.out);
  result.err.erase(result.err.find_last_not_of('\n') + 1);
  const std::string last_words = result.err.substr(result.err.rfind('\n') + 1);
  throw std::runtime_error(fmt::format(
      "{} {} {}{}{}", what, result.signal != 0 ? "was killed by signal" : "ended with status",
      result.signal != 0 ? result.signal : result.status, last_words.empty() ? "" : ": ",
      last_words));
}

std::string find_valgrind() {
  const char* const path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): no other thread
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string program = std::filesystem::path(folder) / "valgrind";
    if (::access(program.c_str(), X_OK) == 0) return program;
  }
  throw std::runtime_error("--instructions needs valgrind, which is not on the PATH");
}

Callgrind run_callgrind(const std::string& what, const std::vector<std::string>& arguments,
                        const cli::Environment& environment) {
  const Scratch scratch;
  // A thread resumes from a trapped poll with the registers that it had, so they must be exact.
  std::vector<std::string> command_line{find_valgrind(),
                                        "--tool=callgrind",
                                        "--quiet",
                                        "--px-default=allregs-at-mem-access",
                                        "--px-file-backed=allregs-at-mem-access",
                                        "--callgrind-out-file=" + scratch.pattern("%p")};
  command_line.insert(command_line.end(), arguments.begin(), arguments.end());
  Callgrind result{run_child(what + ", under callgrind,", command_line, environment), {}};

  constexpr std::string_view asked = "desc: Trigger: Client Request: ";
  constexpr std::string_view totals = "totals: ";
  std::string dump;
  for (const std::string& line : scratch.lines()) {
    if (line.starts_with(asked)) dump = line.substr(asked.size());
    if (line.starts_with(totals)) {
      result.instructions[std::exchange(dump, "")] += std::stod(line.substr(totals.size()));
    }
  }
  return result;
}

}  // namespace tessera::costs
