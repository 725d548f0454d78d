// Overheads, with their confidence intervals, from noisy times.
#pragma once

#include <span>
#include <vector>

namespace tessera::costs {

/// A mean, and half the width of its 95% confidence interval.
struct Estimate {
  double mean = 0;
  double margin = 0;
};

/// Leaves out the highest and lowest fifths, where the machine's interruptions are, and gives the
/// Tukey-McLaughlin interval. There must be two samples or more.
Estimate trimmed_mean(std::vector<double> samples);

/// Of independent estimates.
Estimate mean_of(std::span<const Estimate> estimates);

/// Turns the logarithm of a ratio into an overhead in percent. The margin is the wider side's.
Estimate as_percent(Estimate log_ratio);

}  // namespace tessera::costs
