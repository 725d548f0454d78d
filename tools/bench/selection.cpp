#include "tools/bench/selection.hpp"

#include <fmt/core.h>
#include <cstdlib>
#include <tessera/errors.hpp>

namespace tessera::bench {
namespace {

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const WorkloadSpec& spec : workloads) names.emplace_back(spec.name);
  return names;
}

Options parse(std::string_view source, std::string_view text, const Options& base) {
  try {
    return Options::parse(text, base);
  } catch (const OptionError& error) {
    throw cli::UsageError(fmt::format("{}: {}", source, error.what()));
  }
}

/// Sets the option that the flag --NAME stands for.
Options with_flag(std::string_view name, std::string_view value, const Options& base) {
  if (value.empty()) return base;
  if (value.find(',') != std::string_view::npos) {
    throw cli::UsageError(fmt::format("--{} takes one value, not '{}'", name, value));
  }
  return parse(fmt::format("--{}", name), fmt::format("{}={}", name, value), base);
}

}  // namespace

std::vector<cli::Argument> Selection::arguments(const std::string& heap_help) {
  return {
      {"WORKLOAD", &names, "The workloads to run (default: all)", {}, workload_names()},
      {"--collector", &collector,
       fmt::format("Tessera's collector (default: {})", to_string(Options().collector))},
      {.name = "--heap",
       .target = &heap,
       .help = heap_help,
       .words = {"tight", "roomy", "both", "auto"}},
      {"--threads", &threads, "Copies of the workload, each on a thread, in one heap",
       cli::Range{1, Plan::max_threads}},
      {"--scale", &scale, "Multiplies the steps", cli::Range{Plan::min_scale, Plan::max_scale}},
      {"--live", &live, "Multiplies the steps and the live set", cli::Range{1, Plan::max_live}},
      {"--options", &options, "Heap options, such as workers=1,verify=on"},
      {"--json", &json, "Print JSON lines"},
  };
}

std::vector<Plan> Selection::plans() const {
  std::vector<Plan> plans;
  for (const std::string& name : names.empty() ? workload_names() : names) {
    plans.push_back({workload_index(name), scale, live, threads});
  }
  return plans;
}

Options Selection::heap_options(const Plan& plan, std::string_view size) const {
  Options result;
  result.heap = plan.roomy_heap_bytes();
  result.pretouch = true;
  result = with_flag("collector", collector, parse("--options", options, result));
  if (size == "auto") {
    result.heap = 0;
  } else if (size == "tight") {
    result.heap = plan.tight_heap_bytes();
  } else if (size == "roomy") {
    result.heap = plan.roomy_heap_bytes();
  } else {
    result = with_flag("heap", size, result);
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  if (const char* text = std::getenv("TESSERA_OPTIONS")) {
    result = parse("TESSERA_OPTIONS", text, result);
  }
  // A heap that sizes itself has a share of the whole machine as its limit.
  if (result.heap == 0) result.pretouch = false;
  return result;
}

}  // namespace tessera::bench
