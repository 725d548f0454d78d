#include "tools/doctor/command.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "runtime/api/options/resolve.hpp"
#include "tessera/errors.hpp"
#include "tools/cli/output.hpp"
#include "tools/doctor/checks.hpp"

namespace tessera::doctor {
namespace {

void print_json(const std::vector<Result>& results) {
  for (const Result& result : results) {
    cli::print_json_line({{"check", std::string(result.id)},
                          {"ok", result.ok},
                          {"required", result.required},
                          {"found", result.found},
                          {"cost", std::string(result.cost)},
                          {"remedy", std::string(result.remedy)}});
  }
}

void print_table(const std::vector<Result>& results) {
  constexpr cli::Align left = cli::Align::left;
  cli::Table table({{"check", left}, {"status", left}, {"found", left}});
  for (const Result& result : results) {
    table.add_row({std::string(result.id), result.ok ? "ok" : "missing", result.found});
  }
  table.print();
  for (const Result& result : results) {
    if (result.ok) continue;
    fmt::print("\n{}\n  cost:   {}\n  remedy: {}\n", result.id, result.cost, result.remedy);
  }
}

/// Some probes go by these, and must not blame the machine for a mistake in them.
void check_environment() {
  try {
    const char* const text = ::secure_getenv("TESSERA_OPTIONS");
    runtime::resolve(Options::parse(text != nullptr ? text : ""), os::available_resources());
  } catch (const OptionError& error) {
    throw cli::UsageError(std::string("TESSERA_OPTIONS: ") + error.what());
  }
}

cli::ExitStatus run(bool json) {
  check_environment();
  const std::vector<Result> results = run_checks();
  json ? print_json(results) : print_table(results);
  for (const Result& result : results) {
    if (result.ok || !result.required) continue;
    cli::print_diagnostic(fmt::format("no heap can start without {}", result.id));
    return cli::ExitStatus::failure;
  }
  return cli::ExitStatus::success;
}

}  // namespace

cli::Command command() {
  const auto json = std::make_shared<bool>(false);
  return {"doctor",
          "Try what this machine offers the heap, and say how to get the rest",
          {{"--json", json.get(), "Print one JSON object for each check"}},
          [json] { return run(*json); }};
}

}  // namespace tessera::doctor
