// What the runs gave, and the statistics drawn from them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/contender.hpp"
#include "tools/compare/spread.hpp"

namespace tessera::compare {

/// One contender's runs of one case.
struct Series {
  std::string contender;
  std::string setup{};
  /// One for each round; none if any round failed.
  std::vector<Sample> samples{};
  std::string failure{};
};

struct CaseResult {
  Case work;
  /// Tessera's is the first.
  std::vector<Series> series;
  /// Tessera again, if a peer lacks its huge pages.
  std::optional<Series> small_pages{};
};

/// Each workload's result with one collector, heap size and number of threads.
using Group = std::vector<CaseResult>;

/// A member of Sample, or one of the two functions below.
using Figure = std::function<std::optional<double>(const Sample&)>;
std::optional<double> peak_mib(const Sample& sample);
std::optional<double> huge_page_share(const Sample& sample);

/// Empty unless every round gave the figure.
std::optional<Spread> spread_of(const Series& series, const Figure& figure);

/// Whether any round's footprint is an estimate.
bool has_estimate(const Series& series);

/// Whether, in the first round, the peer's share of huge pages was under half of Tessera's.
bool lacks_huge_pages(const CaseResult& result, std::size_t peer);
/// Whether that holds for any peer.
bool needs_small_pages(const CaseResult& result);

/// Which of Tessera's runs a ratio is of.
enum class Basis : std::uint8_t {
  as_asked,
  /// Those in small pages where the peer lacks huge ones.
  equal_pages
};

/// Of Tessera's figure divided by the peer's in each round. A round's runs are close in time, so a
/// machine that drifts moves both. Empty if either failed, or a figure is unknown or zero.
std::optional<Spread> ratio(const CaseResult& result, std::size_t peer, const Figure& figure,
                            Basis basis = Basis::as_asked);

struct Mean {
  /// The geometric mean of the median ratios, in a range that also holds each round's mean.
  std::optional<Spread> value;
  std::size_t cases = 0;
  /// The highest of the median ratios.
  std::optional<double> worst;
  std::string worst_workload;
};

/// Over the results that have a ratio.
Mean geometric_mean(std::span<const CaseResult> results, std::size_t peer, const Figure& figure,
                    Basis basis = Basis::as_asked);

/// Names two runs whose checksums differ, if there are any.
std::optional<std::string> checksum_conflict(const CaseResult& result);

}  // namespace tessera::compare
