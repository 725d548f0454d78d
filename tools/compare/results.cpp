#include "tools/compare/results.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

namespace tessera::compare {

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

double median(const Series& series, Figure figure) {
  std::vector<double> values;
  values.reserve(series.samples.size());
  for (const Sample& sample : series.samples) values.push_back(sample.*figure);
  return median_of(values);
}

std::optional<double> median(const Series& series, OptionalFigure figure) {
  std::vector<double> values;
  for (const Sample& sample : series.samples) {
    const std::optional<double>& value = sample.*figure;
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(median_of(values));
}

std::optional<double> ratio(const CaseResult& result, std::size_t peer, Figure figure) {
  const std::vector<Sample>& ours = result.series.front().samples;
  const std::vector<Sample>& theirs = result.series.at(peer).samples;
  if (ours.empty() || theirs.empty()) return std::nullopt;
  std::vector<double> ratios;
  for (std::size_t round = 0; round < ours.size(); ++round) {
    if (ours[round].*figure <= 0 || theirs.at(round).*figure <= 0) return std::nullopt;
    ratios.push_back(ours[round].*figure / theirs[round].*figure);
  }
  return median_of(ratios);
}

Mean geometric_mean(std::span<const CaseResult> results, std::size_t peer, Figure figure) {
  Mean mean;
  double sum = 0;
  for (const CaseResult& result : results) {
    if (const std::optional<double> value = ratio(result, peer, figure)) {
      sum += std::log(*value);
      ++mean.cases;
      if (value > mean.worst) {
        mean.worst = value;
        mean.worst_workload = result.work.plan.spec().name;
      }
    }
  }
  if (mean.cases > 0) mean.value = std::exp(sum / static_cast<double>(mean.cases));
  return mean;
}

std::optional<std::string> checksum_conflict(const CaseResult& result) {
  const Series* first = nullptr;
  for (const Series& series : result.series) {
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
