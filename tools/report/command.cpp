#include "tools/report/command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <system_error>

#include "tools/html/page.hpp"
#include "tools/report/logs.hpp"
#include "tools/report/render.hpp"

namespace tessera::report {
namespace {

struct Settings {
  std::vector<std::string> logs;
  bool json = false;
  std::string html;
};

cli::ExitStatus run(Settings settings) {
  if (settings.logs.empty()) {
    if (isatty(STDIN_FILENO) != 0) throw cli::UsageError("name a GC log, or pipe one in");
    settings.logs = {"-"};
  }
  for (const std::string& log : settings.logs) {
    if (log.empty()) throw cli::UsageError("a log's name is empty");
  }
  const std::vector<Figures> logs = read_logs(settings.logs);
  for (const Figures& log : logs) {
    for (const std::string& file : log.files) settings.logs.push_back(file);
  }
  for (const std::string& log : settings.logs) {
    std::error_code either_is_missing;
    if (std::filesystem::equivalent(log, settings.html, either_is_missing)) {
      throw cli::UsageError("--html would overwrite the log " + log);
    }
  }
  if (!settings.html.empty()) html::save(settings.html, render_html(logs));
  fmt::print("{}", settings.json ? render_json(logs) : render_text(logs));
  return cli::ExitStatus::success;
}

}  // namespace

cli::Command command() {
  const auto settings = std::make_shared<Settings>();
  return {
      "report",
      "Analyse GC logs in the JVM's unified format",
      {{"LOG", &settings->logs, "Log files or folders, in any order; - or none for standard input"},
       {"--json", &settings->json, "Print one JSON object for each log"},
       {"--html", &settings->html, "Also write a self-contained page with charts to this file"}},
      [settings] { return run(*settings); }};
}

}  // namespace tessera::report
