#include "tools/compare/contender.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>

#include "tools/cli/process.hpp"

namespace tessera::compare {
namespace {

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// The first line that is not a JVM's notice or warning, or the Go compiler's heading.
std::string first_complaint(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const bool is_noise =
        line.starts_with("Picked up ") || line.starts_with('[') || line.starts_with('#');
    if (!line.empty() && !is_noise) return line;
  }
  return "";
}

std::optional<double> if_known(const nlohmann::json& result, const char* key) {
  if (!result.contains(key) || result.at(key).is_null()) return std::nullopt;
  return result.at(key).get<double>();
}

}  // namespace

std::string tessera_title(const Case& work) {
  return fmt::format("tessera {}", to_string(work.options.collector));
}

std::filesystem::path peers_folder() { return this_program().parent_path() / "peers"; }

Contender tessera_contender() {
  return {"tessera", [](const Case& work) -> std::vector<std::string> {
            const bench::Plan& plan = work.plan;
            return {this_program(),
                    "bench",
                    std::string(plan.spec().name),
                    "--json",
                    fmt::format("--scale={}", plan.scale),
                    fmt::format("--live={}", plan.live),
                    fmt::format("--threads={}", plan.threads),
                    "--options=" + to_string(work.options)};
          }};
}

Contender native_contender(const std::string& name) {
  const std::filesystem::path program = peers_folder() / name;
  if (!exists(program)) throw Absent(program.string() + " was not built");
  return program_contender(name, program);
}

Contender program_contender(const std::string& name, const std::filesystem::path& program) {
  return {name, [program](const Case& work) -> std::vector<std::string> {
            const bench::Plan& plan = work.plan;
            return {program,
                    std::string(plan.spec().name),
                    fmt::to_string(plan.scale),
                    fmt::to_string(plan.live),
                    fmt::to_string(plan.threads),
                    fmt::to_string(work.options.heap)};
          }};
}

std::string output_of(const std::vector<std::string>& command_line) {
  cli::ProcessResult result;
  try {
    result = cli::run_process(command_line);
  } catch (const std::system_error& error) {
    throw RunFailed(error.what());
  }
  if (result.status == 0) return result.out;
  if (result.signal != 0) throw RunFailed(fmt::format("killed by signal {}", result.signal));
  // A JVM that cannot start says so on standard output.
  const std::string complaint = first_complaint(result.err + '\n' + result.out);
  throw RunFailed(complaint.empty() ? fmt::format("exit status {}", result.status) : complaint);
}

Sample run_once(const Contender& contender, const Case& work) {
  std::istringstream lines(output_of(contender.command_line(work)));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('{')) continue;
    try {
      const auto json = nlohmann::json::parse(line);
      return {json.value("version", ""),
              json.at("checksum"),
              json.at("seconds"),
              json.at("cpu_seconds"),
              json.at("step_p999_ms"),
              json.at("step_max_ms"),
              if_known(json, "mutator_cpu_seconds"),
              if_known(json, "collector_cpu_seconds"),
              if_known(json, "pause_total_ms"),
              if_known(json, "peak_rss_mib")};
    } catch (const nlohmann::json::exception& error) {
      throw RunFailed(fmt::format("unreadable result: {}", error.what()));
    }
  }
  throw RunFailed("printed no result");
}

}  // namespace tessera::compare
