#include "tools/launch/command.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <tessera/errors.hpp>

#include "tools/cli/output.hpp"
#include "tools/launch/library.hpp"
#include "tools/launch/run_logs.hpp"
#include "tools/launch/summary.hpp"
#include "tools/launch/supervisor.hpp"
#include "tools/report/logs.hpp"

namespace tessera::launch {
namespace {

// As a shell has them.
constexpr cli::ExitStatus cannot_execute{126};
constexpr cli::ExitStatus not_found{127};

struct Request {
  bool summary = false;
  std::vector<std::string> command_line;
};

/// An empty folder, which the library removes when it starts in any process.
class Witness {
 public:
  explicit Witness(cli::Environment& variables) {
    try {
      variables["TESSERA_RUN_WITNESS"] = folder_.emplace().path();
    } catch (const std::system_error&) {
      // The program can run without one, as it must on a read-only file system.
    }
  }

  [[nodiscard]] bool saw_nothing() const { return folder_ && exists(folder_->path()); }

 private:
  std::optional<files::TemporaryFolder> folder_;
};

Options parsed_options(const std::string& text) {
  try {
    return Options::parse(text);
  } catch (const OptionError& error) {
    throw cli::UsageError(std::string("TESSERA_OPTIONS: ") + error.what());
  }
}

/// Takes off any quotes around the whole of `given`. Throws UsageError.
std::string joined(const std::string& given, const std::string& more) {
  const std::size_t first = given.find_first_not_of(" \t\r\n");
  const bool is_quoted =
      first != std::string::npos && (given[first] == '"' || given[first] == '\'');
  std::string text =
      is_quoted ? given.substr(first + 1, given.rfind(given[first]) - first - 1) : given;
  text += (text.empty() ? "" : ",") + more;
  parsed_options(text);
  return text;
}

void print_summary(const RunLogs& logs, const Ending& ending) {
  try {
    // One at a time, since files that rotation has numbered may be from different processes.
    std::vector<report::Figures> figures;
    for (const std::string& file : logs.files()) {
      std::ranges::move(report::read_logs({&file, 1}), std::back_inserter(figures));
    }
    if (figures.empty()) throw std::runtime_error("the program wrote no GC log");
    for (const std::string& line : summary_of(figures, ending)) {
      cli::print_diagnostic(line);
    }
  } catch (const std::exception& error) {  // The exit status stays the program's.
    cli::print_diagnostic(std::string("no summary: ") + error.what());
  }
}

Ending run_on_tessera(const Request& request) {
  const std::string given = cli::variable("TESSERA_OPTIONS");
  const Options options = parsed_options(given);
  cli::Environment variables = selecting(find_libgc());
  const Witness witness(variables);
  std::optional<RunLogs> logs;
  std::function<void()> meanwhile;
  if (request.summary) {
    variables["TESSERA_OPTIONS"] = joined(given, logs.emplace(options).options());
    if (logs->has_stream()) meanwhile = [&] { logs->copy_to_stream(); };
  }

  const Ending ending = supervise(request.command_line, variables, meanwhile);
  if (witness.saw_nothing()) {
    cli::print_diagnostic(request.command_line.front() +
                          " did not use libgc.so.1, so it ran without Tessera"
                          " (a statically linked libgc cannot be replaced)");
  } else if (logs) {
    logs->copy_to_stream();
    print_summary(*logs, ending);
  }
  return ending;
}

cli::ExitStatus run_request(const Request& request) {
  if (request.command_line.empty()) {
    throw cli::UsageError("name a program: tessera run [--summary] -- PROGRAM [ARGUMENT...]");
  }
  try {
    end_like(run_on_tessera(request));
  } catch (const CannotStart& error) {
    cli::print_diagnostic(error.what());
    return error.code() == std::errc::no_such_file_or_directory ? not_found : cannot_execute;
  }
}

}  // namespace

cli::Command command() {
  const auto request = std::make_shared<Request>();
  return {"run",
          "Run a program that uses Boehm's libgc on Tessera's collector instead",
          {{"--summary", &request->summary,
            "End with the collections, pauses and peak memory, on standard error"}},
          [request] { return run_request(*request); },
          &request->command_line};
}

}  // namespace tessera::launch
