#include "tools/heap/command.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "tools/heap/render.hpp"
#include "tools/html/page.hpp"

namespace tessera::leaks {
namespace {

struct Settings {
  std::string snapshot;
  std::string later;
  int top = 10;
  std::optional<std::uint64_t> object;
  bool json = false;
  std::string html;
};

/// Before the long wait, and without opening what may be a pipe.
void check_snapshot(const std::string& path, const std::string& page) {
  struct stat snapshot {};
  struct stat output {};
  if (path == "-") return;
  if (::stat(path.c_str(), &snapshot) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  }
  if (::stat(page.c_str(), &output) == 0 && output.st_dev == snapshot.st_dev &&
      output.st_ino == snapshot.st_ino) {
    throw cli::UsageError("--html would overwrite the snapshot " + path);
  }
}

cli::ExitStatus run(const Settings& settings) {
  Question question{{}, settings.snapshot, static_cast<std::size_t>(settings.top), settings.object};
  if (!settings.later.empty()) {
    if (settings.object) throw cli::UsageError("--object takes one snapshot");
    if (settings.snapshot == "-" && settings.later == "-") {
      throw cli::UsageError("only one snapshot can come from standard input");
    }
    question.earlier = settings.snapshot;
    question.later = settings.later;
    check_snapshot(settings.later, settings.html);
  }
  check_snapshot(settings.snapshot, settings.html);
  const Answer found = answer(question);
  // First, so that a page that cannot be written does not cost the answer.
  fmt::print("{}", settings.json ? render_json(found) : render_text(found));
  if (!settings.html.empty()) html::save(settings.html, render_html(found));
  return cli::ExitStatus::success;
}

}  // namespace

cli::Command command() {
  const auto settings = std::make_shared<Settings>();
  return {"heap",
          "Say what holds the memory in a heap snapshot, or what grew between two",
          {{.name = "SNAPSHOT",
            .target = &settings->snapshot,
            .help = "A .heapsnapshot file, plain or gzip; - for standard input",
            .required = true},
           {"LATER", &settings->later, "A later snapshot of the same program, to compare with"},
           {"--top", &settings->top, "Rows in each table", cli::Range{1, 1000}},
           {"--object", &settings->object, "Describe only the object with this id"},
           {"--json", &settings->json, "Print JSON lines"},
           {"--html", &settings->html, "Also write a self-contained page to this file"}},
          [settings] { return run(*settings); }};
}

}  // namespace tessera::leaks
