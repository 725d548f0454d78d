#include "tools/numa/sweep.hpp"

#include <algorithm>

namespace tessera::scaling {
namespace {

/// The rest is for side tables, page tables and the kernel.
std::size_t usable(std::size_t bytes) { return bytes / 5 * 4; }

std::size_t tight_bytes(const bench::WorkloadSpec& workload) {
  return workload.tight_heap_mib << 20;
}

}  // namespace

std::string to_string(Mode mode) {
  return mode == Mode::copies ? "copies" : mode == Mode::shared ? "shared" : "program";
}

std::vector<Point> Axes::points() const {
  std::vector<Point> all;
  for (const Mode mode : modes) {
    for (const std::string& policy : policies) {
      const bool is_first = all.empty();
      for (const std::size_t count : workers) {
        for (const std::size_t each : threads) all.push_back({mode, policy, each, count});
      }
      if (!is_first) continue;
      for (const std::size_t count : further_workers)
        all.push_back({mode, policy, threads.back(), count});
    }
  }
  return all;
}

std::vector<std::size_t> doubling_up_to(std::size_t most) {
  std::vector<std::size_t> counts;
  for (std::size_t count = 1; count < most; count *= 2) counts.push_back(count);
  counts.push_back(most);
  return counts;
}

bench::Plan plan_for(std::size_t workload, double scale, const Point& point,
                     std::size_t most_threads) {
  bench::Plan plan{
      .workload = workload, .scale = scale, .threads = static_cast<int>(point.threads)};
  if (point.mode != Mode::shared) return plan;
  // A live set comes in whole copies, so the scale makes up the steps.
  plan.live = std::min(static_cast<int>(most_threads / point.threads), bench::Plan::max_live);
  plan.scale *= static_cast<double>(most_threads) / (plan.live * plan.threads);
  return plan;
}

std::size_t copies_that_fit(const Host& host, const bench::WorkloadSpec& workload) {
  return usable(host.available_bytes) / tight_bytes(workload);
}

std::size_t heap_for_each(const Host& host, const bench::WorkloadSpec& workload,
                          std::size_t copies) {
  // If it can be helped, no node's copies need more than that node has.
  const std::vector<Host::Cpu> cpus = cpus_for(host, {Mode::copies, "", copies, 0});
  std::size_t bytes = usable(host.available_bytes) / copies;
  for (const Host::Node& node : host.nodes) {
    const auto there =
        static_cast<std::size_t>(std::ranges::count(cpus, node.id, &Host::Cpu::node));
    if (there != 0 && node.available_bytes != 0)
      bytes = std::min(bytes, usable(node.available_bytes) / there);
  }
  constexpr std::size_t step = 32 << 20;  // So that a little more or less memory changes nothing.
  return std::clamp(bytes / step * step, tight_bytes(workload), 2 * tight_bytes(workload));
}

std::vector<Host::Cpu> cpus_for(const Host& host, const Point& point) {
  const auto first = std::span(host.cpus).first(
      std::min(host.cpus.size(), std::max(point.threads, point.workers)));
  return {first.begin(), first.end()};
}

std::optional<double> Result::median(const Figure& figure) const {
  std::vector<double> values;
  for (const Sample& sample : samples) {
    if (const auto value = figure(sample)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double Result::steps_per_second() const { return median(&Sample::steps_per_second).value_or(0); }

void relate(std::span<Result> results) {
  for (Result& result : results) {
    const Result& first = *std::ranges::find_if(results, [&](const Result& other) {
      return other.point.mode == result.point.mode && other.point.policy == result.point.policy;
    });
    result.speed_up = result.steps_per_second() / first.steps_per_second();
    result.efficiency = result.speed_up * static_cast<double>(first.point.threads) /
                        static_cast<double>(result.point.threads);
  }
}

}  // namespace tessera::scaling
