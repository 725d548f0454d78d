#pragma once

#include <algorithm>
#include <array>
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
    return {rounds,
            roots,
            old_bytes_swept,
            regions,
            cards,
            slots,
            young_bytes_copied,
            young_bytes_kept,
            old_bytes_copied,
            weak_entries};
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
    // Too low a prediction breaks the goal, while too high a one only costs throughput.
    const double ratio = std::clamp(seconds / predicted, 0.25, 3.0);
    const double rate = ratio > 1 ? 0.5 : 0.25;
    for (std::size_t i = 0; i < Work::kinds; ++i) {
      costs_[i] = std::clamp(costs_[i] * std::pow(ratio, rate * shares[i] / norm),
                             first_costs[i] / 64, first_costs[i] * 64);
    }
  }

  /// Takes a pause's forecast, made before the amounts were known, and its time.
  void judge(double forecast, double seconds, double goal) {
    if (std::max(forecast, seconds) > goal / 4)
      misses_.add(std::clamp(seconds / forecast, 0.8, 2.0));
  }

  /// What to plan for so as to stay within `goal`: the less, the worse recent forecasts were.
  [[nodiscard]] double target(double goal) const {
    return goal / std::clamp(misses_.padded(4), 1.8, 3.0);
  }

 private:
  /// On the slow side, for one core.
  static constexpr std::array<double, Work::kinds> first_costs = {
      50e-6, 2e-9, 0.2e-12, 2e-6, 100e-9, 15e-9, 0.6e-9, 0.5e-9, 0.6e-9, 50e-9};

  std::array<double, Work::kinds> costs_ = first_costs;
  Average misses_{1, 0.1};
};

}  // namespace tessera::runtime::regional
