// Runs the contenders in turn.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/results.hpp"

namespace tessera::compare {

/// A case, and those who are set beside Tessera in it.
struct Match {
  Case work;
  std::vector<Contender> peers;
};

/// Gives a result for each match, all of one workload. A launch runs once in a round, however many
/// matches have it. Where the first round shows that a peer lacks Tessera's huge pages, Tessera
/// also runs in small ones.
///
/// Names the runs that fail on standard error. `stage` starts each line of progress.
std::vector<CaseResult> run_rounds(std::span<const Match> matches, std::size_t rounds,
                                   const std::string& stage,
                                   const std::function<Sample(const Launch&)>& run = run_gauged);

}  // namespace tessera::compare
