#include "tools/compare/lineup.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <set>

#include "tools/cli/output.hpp"

namespace tessera::compare {

Lineup::Lineup(std::span<const CollectorKind> collectors, std::span<const std::string> peers,
               std::chrono::milliseconds pause_goal, const OnAbsent& on_absent)
    : contenders_(collectors.size(), tessera_contender()) {
  std::set<std::string> absent;
  for (std::size_t ours = 0; ours < collectors.size(); ++ours) {
    std::vector<std::size_t>& indices = beside_.emplace_back(1, ours);
    for (std::string name : peers) {
      if (name == "jdk") name = matching_jdk_peer(to_string(collectors[ours]));
      if (absent.contains(name)) continue;
      const auto index = static_cast<std::size_t>(
          std::ranges::find(contenders_, name, &Contender::name) - contenders_.begin());
      try {
        if (index == contenders_.size()) contenders_.push_back(peer(name, pause_goal));
        if (std::ranges::count(indices, index) == 0) indices.push_back(index);
      } catch (const Absent& why) {
        absent.insert(name);
        on_absent(name, why);
      }
    }
  }
}

Contender Lineup::peer(const std::string& name, std::chrono::milliseconds pause_goal) {
  if (name == "go") return go_.emplace().contender();
  if (!name.starts_with("jdk")) return native_contender(name);
  if (!jdk_) jdk_.emplace();
  return jdk_->contender(name, pause_goal);
}

std::vector<CaseResult> Lineup::run(std::span<const Case> cases, std::size_t rounds) const {
  const Case& shared = cases.front();
  std::string title = fmt::format("{}, heap {}", shared.plan.spec().name, shared.heap_name);
  if (shared.plan.threads > 1) title += fmt::format(", {} threads", shared.plan.threads);

  std::vector<Series> all;
  all.reserve(contenders_.size());
  for (const Contender& contender : contenders_) all.push_back({contender.name});
  cli::Progress progress;
  for (std::size_t round = 0; round < rounds; ++round) {
    // Each round starts with the next contender, so that none always follows the same other.
    for (std::size_t turn = 0; turn < all.size(); ++turn) {
      const std::size_t index = (round + turn) % all.size();
      Series& series = all[index];
      if (!series.failure.empty()) continue;
      const bool is_ours = index < cases.size();
      const Case& work = is_ours ? cases[index] : shared;
      const std::string name = is_ours ? tessera_title(work) : series.contender;
      progress.show(fmt::format("{}, round {} of {}: {}", title, round + 1, rounds, name));
      try {
        series.samples.push_back(run_once(contenders_[index], work));
      } catch (const RunFailed& failure) {
        series.samples.clear();
        series.failure = failure.what();
        progress.clear();
        cli::print_diagnostic(fmt::format("{} fails on {}: {}", name, title, series.failure));
      }
    }
  }

  std::vector<CaseResult> results(cases.size());
  for (std::size_t ours = 0; ours < cases.size(); ++ours) {
    results[ours].work = cases[ours];
    for (const std::size_t index : beside_[ours]) results[ours].series.push_back(all[index]);
  }
  return results;
}

}  // namespace tessera::compare
