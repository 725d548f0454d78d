#include "tools/compare/contender.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <nlohmann/json.hpp>
#include <sstream>
#include <system_error>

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

/// A kernel may give huge pages to a program that does not ask. Children inherit this ban on them.
class HugePageBan {
 public:
  HugePageBan() { ::prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL); }
  HugePageBan(const HugePageBan&) = delete;
  HugePageBan& operator=(const HugePageBan&) = delete;
  ~HugePageBan() {
    if (!was_banned_) ::prctl(PR_SET_THP_DISABLE, 0UL, 0UL, 0UL, 0UL);
  }

 private:
  bool was_banned_ = ::prctl(PR_GET_THP_DISABLE, 0UL, 0UL, 0UL, 0UL) > 0;
};

}  // namespace

std::string to_string(Pages pages) { return pages == Pages::small ? "small" : "huge"; }

Case Case::in_small_pages() const {
  Case work = *this;
  work.pages = Pages::small;
  work.options.huge_pages = false;
  return work;
}

std::string tessera_title(const Case& work) {
  return fmt::format("tessera {}", to_string(work.options.collector));
}

std::string threads_text(int threads) {
  return fmt::format("{} thread{}", threads, threads == 1 ? "" : "s");
}

std::filesystem::path peers_folder() { return this_program().parent_path() / "peers"; }

Launch tessera_launch(const Case& work) {
  const bench::Plan& plan = work.plan;
  return {{this_program(), "bench", std::string(plan.spec().name), "--json",
           fmt::format("--scale={}", plan.scale), fmt::format("--live={}", plan.live),
           fmt::format("--threads={}", plan.threads),
           work.options == Options() ? "--heap=auto" : "--options=" + to_string(work.options)},
          {},
          work.pages};
}

Contender program_contender(const std::string& name, const std::filesystem::path& program) {
  return {name, [program](const Case& work) -> Launch {
            const bench::Plan& plan = work.plan;
            return {{program, std::string(plan.spec().name), fmt::to_string(plan.scale),
                     fmt::to_string(plan.live), fmt::to_string(plan.threads),
                     fmt::to_string(work.options.heap)},
                    {{"TESSERA_PEER_PAGES", to_string(work.pages)}},
                    work.pages};
          }};
}

std::string output_of(const std::vector<std::string>& command_line,
                      const cli::Environment& environment, const cli::Watcher& watcher) {
  cli::ProcessResult result;
  try {
    result = cli::run_process(command_line, environment, watcher);
  } catch (const std::system_error& error) {
    throw RunFailed(error.what());
  }
  if (result.status == 0) return result.out;
  if (result.signal != 0) throw RunFailed(fmt::format("killed by signal {}", result.signal));
  // A JVM that cannot start says so on standard output.
  const std::string complaint = first_complaint(result.err + '\n' + result.out);
  throw RunFailed(complaint.empty() ? fmt::format("exit status {}", result.status) : complaint);
}

Sample run_once(const Launch& launch, const cli::Watcher& watcher) {
  std::optional<HugePageBan> ban;
  if (launch.pages == Pages::small) ban.emplace();
  std::istringstream lines(output_of(launch.command_line, launch.environment, watcher));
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

Sample run_gauged(const Launch& launch) {
  MemoryGauge gauge;
  Sample sample = run_once(launch, {[&](pid_t child) { gauge.read(child); }, MemoryGauge::period});
  sample.footprint = gauge.footprint();
  return sample;
}

}  // namespace tessera::compare
