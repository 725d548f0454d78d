#include "tools/barriers/results.hpp"

#include <cmath>

namespace tessera::costs {
namespace {

/// The counting build has every barrier, so this picks out those that the variant has.
void set_paths(BarrierCost& cost, const trial::Variant& variant, const Observed& observed) {
  using enum barriers::Path;
  const auto taken = [&](bool applies, barriers::Path path) {
    return applies ? observed.paths.at(static_cast<std::size_t>(path)) : 0;
  };
  const bool loads = variant.checks_loads();
  const bool stores = variant.checks_stores();
  const bool polls = variant.polls();
  cost.fast_paths = taken(loads, load_fast) + taken(stores, store_fast) + taken(polls, poll_fast);
  cost.medium_paths = taken(stores, store_medium);
  cost.slow_paths = taken(loads, load_slow) + taken(stores, store_slow) + taken(polls, poll_slow);
  cost.card_marks = taken(variant.marks_cards(), card_mark);
  if (variant.state == trial::State::kernel) cost.slow_paths = observed.page_faults;
}

}  // namespace

std::vector<BarrierCost> costs_of(const std::string& workload, const Observations& observations) {
  const Observed& baseline = observations.at("none");
  std::vector<BarrierCost> costs;
  for (const trial::Variant& variant : trial::variants) {
    const auto found = observations.find(variant.name);
    if (found == observations.end()) continue;
    const Observed& observed = found->second;
    std::vector<double> times;
    std::vector<double> log_ratios;
    for (const auto& [round, time] : observed.nanoseconds) {
      times.push_back(time);
      log_ratios.push_back(std::log(time / baseline.nanoseconds.at(round)));
    }
    BarrierCost cost{.variant = found->first,
                     .workload = workload,
                     .log_ratio = trimmed_mean(log_ratios),
                     .rounds = times.size(),
                     .nanoseconds = trimmed_mean(times).mean,
                     .instructions = observed.instructions,
                     .rates = observed.rates};
    if (observed.instructions && baseline.instructions) {
      cost.instruction_log_ratio = std::log(*observed.instructions / *baseline.instructions);
    }
    set_paths(cost, variant, observed);
    costs.push_back(std::move(cost));
  }
  return costs;
}

std::vector<BarrierCost> geometric_means(const std::vector<BarrierCost>& costs) {
  std::vector<BarrierCost> means;
  for (const trial::Variant& variant : trial::variants) {
    std::vector<Estimate> times;
    std::vector<Estimate> instructions;
    for (const BarrierCost& cost : costs) {
      if (cost.variant != variant.name) continue;
      times.push_back(cost.log_ratio);
      if (cost.instruction_log_ratio) instructions.push_back({*cost.instruction_log_ratio});
    }
    if (times.empty()) continue;
    means.push_back({std::string(variant.name), std::string(geometric_mean), mean_of(times)});
    if (!instructions.empty()) means.back().instruction_log_ratio = mean_of(instructions).mean;
  }
  return means;
}

}  // namespace tessera::costs
