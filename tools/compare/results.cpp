#include "tools/compare/results.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

namespace tessera::compare {
namespace {

/// One for each round, or none.
std::vector<double> values_of(const Series& series, const Figure& figure) {
  std::vector<double> values;
  for (const Sample& sample : series.samples) {
    const std::optional<double> value = figure(sample);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

/// One for each round, or none.
std::vector<double> ratios_of(const CaseResult& result, std::size_t peer, const Figure& figure,
                              Basis basis) {
  const bool in_small_pages =
      basis == Basis::equal_pages && result.small_pages && lacks_huge_pages(result, peer);
  std::vector<double> ratios =
      values_of(in_small_pages ? *result.small_pages : result.series.front(), figure);
  const std::vector<double> theirs = values_of(result.series.at(peer), figure);
  if (ratios.size() != theirs.size()) return {};
  for (std::size_t round = 0; round < ratios.size(); ++round) {
    if (ratios[round] <= 0 || theirs[round] <= 0) return {};
    ratios[round] /= theirs[round];
  }
  return ratios;
}

std::optional<Spread> spread_if_any(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(Spread(values));
}

}  // namespace

std::optional<double> peak_mib(const Sample& sample) {
  return sample.footprint ? std::optional(sample.footprint->peak_mib) : std::nullopt;
}

std::optional<double> huge_page_share(const Sample& sample) {
  return sample.footprint ? std::optional(sample.footprint->huge_page_share) : std::nullopt;
}

std::optional<Spread> spread_of(const Series& series, const Figure& figure) {
  return spread_if_any(values_of(series, figure));
}

bool has_estimate(const Series& series) {
  return std::ranges::any_of(series.samples, [](const Sample& sample) {
    return sample.footprint && sample.footprint->is_estimate;
  });
}

bool lacks_huge_pages(const CaseResult& result, std::size_t peer) {
  const auto first_share = [](const Series& series) {
    return series.samples.empty() ? std::nullopt : huge_page_share(series.samples.front());
  };
  const std::optional<double> ours = first_share(result.series.front());
  const std::optional<double> theirs = first_share(result.series.at(peer));
  return result.work.options.huge_pages && ours && theirs && *theirs < *ours / 2;
}

bool needs_small_pages(const CaseResult& result) {
  for (std::size_t peer = 1; peer < result.series.size(); ++peer) {
    if (lacks_huge_pages(result, peer)) return true;
  }
  return false;
}

std::optional<Spread> ratio(const CaseResult& result, std::size_t peer, const Figure& figure,
                            Basis basis) {
  return spread_if_any(ratios_of(result, peer, figure, basis));
}

Mean geometric_mean(std::span<const CaseResult> results, std::size_t peer, const Figure& figure,
                    Basis basis) {
  Mean mean;
  // Of logarithms: each round's, and last the medians'.
  std::vector<double> sums;
  for (const CaseResult& result : results) {
    std::vector<double> ratios = ratios_of(result, peer, figure, basis);
    if (ratios.empty()) continue;
    ratios.push_back(median_of(ratios));
    sums.resize(ratios.size());
    for (std::size_t i = 0; i < ratios.size(); ++i) sums[i] += std::log(ratios[i]);
    ++mean.cases;
    if (ratios.back() > mean.worst) {
      mean.worst = ratios.back();
      mean.worst_workload = result.work.plan.spec().name;
    }
  }
  for (double& sum : sums) sum = std::exp(sum / static_cast<double>(mean.cases));
  mean.value = spread_if_any(sums);
  if (mean.value) mean.value->median = sums.back();
  return mean;
}

std::optional<std::string> checksum_conflict(const CaseResult& result) {
  std::vector<Series> all = result.series;
  if (result.small_pages) all.push_back(*result.small_pages);
  const Series* first = nullptr;
  for (const Series& series : all) {
    for (const Sample& sample : series.samples) {
      if (first == nullptr) first = &series;
      if (sample.checksum == first->samples.front().checksum) continue;
      return fmt::format("{}: checksums differ: {} from {}, {} from {}",
                         result.work.plan.spec().name, first->samples.front().checksum,
                         first->contender, sample.checksum, series.contender);
    }
  }
  return std::nullopt;
}

}  // namespace tessera::compare
