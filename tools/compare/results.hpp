// What the runs gave, and the statistics drawn from them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/contender.hpp"

namespace tessera::compare {

/// One contender's runs of one case.
struct Series {
  std::string contender;
  /// One for each round; none if any round failed.
  std::vector<Sample> samples{};
  std::string failure{};
};

struct CaseResult {
  Case work;
  /// Tessera's is the first.
  std::vector<Series> series;
};

/// Each workload's result with one collector, heap size and number of threads.
using Group = std::vector<CaseResult>;

using Figure = double Sample::*;
using OptionalFigure = std::optional<double> Sample::*;

/// There must be a value.
double median_of(std::vector<double> values);

/// The series must not have failed.
double median(const Series& series, Figure figure);
/// Empty unless every round gave the figure.
std::optional<double> median(const Series& series, OptionalFigure figure);

/// The median over the rounds of Tessera's figure divided by the peer's. A round's runs are close
/// in time, so a machine that drifts moves both. Empty if either failed or a figure is zero.
std::optional<double> ratio(const CaseResult& result, std::size_t peer, Figure figure);

struct Mean {
  std::optional<double> value;
  std::size_t cases = 0;
  /// The highest of the ratios.
  std::optional<double> worst;
  std::string worst_workload;
};

/// Over the results that have a ratio.
Mean geometric_mean(std::span<const CaseResult> results, std::size_t peer, Figure figure);

/// Names two runs whose checksums differ, if there are any.
std::optional<std::string> checksum_conflict(const CaseResult& result);

}  // namespace tessera::compare
