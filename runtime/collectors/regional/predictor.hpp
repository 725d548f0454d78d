#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/policy/survival.hpp"

namespace tessera::runtime::regional {

/// The amounts that an evacuation's time depends on.
struct Work {
  double rounds = 0;
  double roots = 0;
  double old_bytes_swept = 0;  ///< Whose part of the card table is searched.
  double regions = 0;          ///< In the collection set.
  double cards = 0;
  double slots = 0;  ///< From remembered sets.
  double young_bytes_copied = 0;
  double young_bytes_kept = 0;
  double old_bytes_copied = 0;
  double weak_entries = 0;

  static constexpr std::size_t kinds = 10;
  [[nodiscard]] std::array<double, kinds> amounts() const {
    return std::bit_cast<std::array<double, kinds>>(*this);
  }
};

/// Predicts evacuation times, in seconds, as a sum of amounts of work times their unit costs.
///
/// The kinds of work are interleaved, so they cannot be timed apart. Instead each measured time
/// corrects every cost in proportion to its share of the prediction, and as the mix of work varies
/// the costs come apart.
class Predictor {
 public:
  [[nodiscard]] double predict(const Work& work) const {
    const auto amounts = work.amounts();
    return std::inner_product(amounts.begin(), amounts.end(), costs_.begin(), 0.0);
  }

  /// Takes the work that was done, and its time.
  void learn(const Work& work, double seconds) {
    const double predicted = predict(work);
    auto shares = work.amounts();
    for (std::size_t i = 0; i < Work::kinds; ++i) shares[i] *= costs_[i] / predicted;
    const double norm = std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
    const double ratio = std::clamp(seconds / predicted, least_ratio, most_ratio);
    const double rate = ratio > 1 ? rising_rate : falling_rate;
    for (std::size_t i = 0; i < Work::kinds; ++i) {
      costs_[i] = std::clamp(costs_[i] * std::pow(ratio, rate * shares[i] / norm),
                             first_costs[i] / most_drift, first_costs[i] * most_drift);
    }
  }

  /// Takes a pause's forecast, made before the amounts were known, and its time.
  void judge(double forecast, double seconds, double goal) {
    if (std::max(forecast, seconds) > least_judged_share * goal)
      misses_.add(std::clamp(seconds / forecast, least_miss, most_miss));
  }

  /// What to plan for so as to stay within `goal`: the less, the worse recent forecasts were.
  [[nodiscard]] double target(double goal) const {
    return goal / std::clamp(misses_.padded(deviations), least_margin, most_margin);
  }

 private:
  // Ratios of a time to its prediction, beyond which it says more of the machine than of the work.
  static constexpr double least_ratio = 0.25, most_ratio = 3;
  static constexpr double least_miss = 0.8, most_miss = 2;
  /// Too low a prediction breaks the goal, while too high a one only costs throughput.
  static constexpr double rising_rate = 0.5, falling_rate = 0.25;
  static constexpr double most_drift = 64;  ///< Times a first cost, so that any can come back.
  static constexpr double least_judged_share = 0.25;  ///< Of the goal. Shorter pauses are noise.
  /// The goal over the target: misses padded by so many deviations, since few pauses may overrun.
  static constexpr double deviations = 4, least_margin = 1.8, most_margin = 3;
  /// On the slow side, for one core.
  static constexpr std::array<double, Work::kinds> first_costs = {
      50e-6, 2e-9, 0.2e-12, 2e-6, 100e-9, 15e-9, 0.6e-9, 0.5e-9, 0.6e-9, 50e-9};

  std::array<double, Work::kinds> costs_ = first_costs;
  Average misses_{1, 0.1};
};

}  // namespace tessera::runtime::regional
