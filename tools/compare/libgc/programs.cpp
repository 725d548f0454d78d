#include "tools/compare/libgc/programs.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "tools/cli/command.hpp"
#include "tools/compare/contender.hpp"
#include "tools/compare/toolchain.hpp"

namespace tessera::compare::libgc {
namespace {

constexpr std::array all_programs{
    Program{"guile", "compiler.scm", Kind::small}, Program{"guile", "feeds.scm", Kind::small},
    Program{"guile", "search.scm", Kind::large},   Program{"guile", "nothing.scm", Kind::idle},
    Program{"ecl", "algebra.lisp", Kind::small},   Program{"ecl", "orders.lisp", Kind::large},
    Program{"ecl", "nothing.lisp", Kind::idle},    Program{"neko", "templates.neko", Kind::small},
    Program{"neko", "routes.neko", Kind::large},   Program{"neko", "nothing.neko", Kind::idle},
    Program{"w3m", "manual.awk", Kind::small},     Program{"w3m", "tables.awk", Kind::small},
    Program{"w3m", "nothing.awk", Kind::idle}};

std::string installed(std::string_view name) {
  if (const auto path = find_on_path(std::string(name))) return *path;
  throw Absent(fmt::format("no {} on PATH", name));
}

std::string lisp_string(const std::string& text) {
  std::ostringstream stream;
  stream << std::quoted(text);
  return stream.str();
}

}  // namespace

std::string Program::name() const {
  return fmt::format("{}-{}", host, source.substr(0, source.find('.')));
}

std::vector<Program> programs_named(std::span<const std::string> names) {
  const auto is_called = [](const Program& program, const std::string& name) {
    return name == program.host || name == program.name();
  };
  for (const std::string& name : names) {
    if (std::ranges::any_of(all_programs, [&](auto& each) { return is_called(each, name); }))
      continue;
    std::string known = "guile, ecl, neko, w3m";
    for (const Program& program : all_programs) known += ", " + program.name();
    throw cli::UsageError(fmt::format("--programs: '{}' is not one of {}", name, known));
  }
  std::vector<Program> chosen;
  for (const Program& program : all_programs) {
    const auto names_it = [&](const std::string& name) { return is_called(program, name); };
    if (names.empty() || std::ranges::any_of(names, names_it)) chosen.push_back(program);
  }
  return chosen;
}

std::filesystem::path programs_folder() { return peers_folder() / "libgc"; }

std::vector<std::string> prepare(const Program& program, const std::filesystem::path& folder) {
  const std::string host = installed(program.host);
  const std::filesystem::path source = folder / program.source;
  copy_file(programs_folder() / program.source, source);
  const auto with = [&](const char* extension) {
    return std::filesystem::path(source).replace_extension(extension).string();
  };

  if (program.host == "guile") {
    output_of({host, "-c",
               fmt::format("(compile-file {} #:output-file {})", lisp_string(source),
                           lisp_string(with("go")))});
    return {host, "-c", fmt::format("(load-compiled {})", lisp_string(with("go")))};
  }
  if (program.host == "ecl") {
    output_of({host, "--norc", "--eval",
               fmt::format("(ext:quit (if (compile-file {}) 0 1))", lisp_string(source))});
    return {host, "--norc", "--shell", with("fas")};
  }
  if (program.host == "neko") {
    output_of({installed("nekoc"), source});
    return {host, with("n")};
  }
  std::ofstream(with("html")) << output_of(
      {installed("awk"), "-f", programs_folder() / "words.awk", "-f", source});
  return {host, "-dump", "-cols", "100", with("html")};
}

}  // namespace tessera::compare::libgc
