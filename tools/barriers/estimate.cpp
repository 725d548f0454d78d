#include "tools/barriers/estimate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace tessera::costs {
namespace {

/// The 97.5th percentile of Student's t.
double student(std::size_t degrees) {
  constexpr std::array first{12.706, 4.303, 3.182, 2.776, 2.571, 2.447};
  if (degrees <= first.size()) return first.at(degrees - 1);
  const double inverse = 1 / static_cast<double>(degrees);  // The Cornish-Fisher expansion.
  return 1.95996 + inverse * (2.37227 + inverse * (2.8225 + inverse * 2.5558));
}

}  // namespace

Estimate trimmed_mean(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t cut = samples.size() / 5;
  const std::span kept = std::span(samples).subspan(cut, samples.size() - 2 * cut);
  const auto count = static_cast<double>(kept.size());
  const double mean = std::reduce(kept.begin(), kept.end()) / count;

  for (double& sample : samples) sample = std::clamp(sample, kept.front(), kept.back());
  const double centre =
      std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  return {mean, student(kept.size() - 1) * std::sqrt(squares / (count * (count - 1)))};
}

Estimate mean_of(std::span<const Estimate> estimates) {
  Estimate sum;
  for (const auto [mean, margin] : estimates)
    sum = {sum.mean + mean, std::hypot(sum.margin, margin)};
  const auto count = static_cast<double>(estimates.size());
  return {sum.mean / count, sum.margin / count};
}

Estimate as_percent(Estimate log_ratio) {
  return {100 * std::expm1(log_ratio.mean),
          100 * std::exp(log_ratio.mean) * std::expm1(log_ratio.margin)};
}

}  // namespace tessera::costs
