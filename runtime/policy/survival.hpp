// Policies for the young generation that depend on nothing but past survival.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <span>

#include "os/function_ref.hpp"
#include "os/metadata.hpp"
#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// An average that favours recent samples, with their average deviation from it.
class Average {
 public:
  explicit Average(double initial = 0, double weight = 0.3) : mean_(initial), weight_(weight) {}

  void add(double sample) {
    if (sampled_) deviation_ += weight_ * (std::abs(sample - mean_) - deviation_);
    mean_ = sampled_ ? mean_ + weight_ * (sample - mean_) : sample;
    sampled_ = true;
  }

  [[nodiscard]] double mean() const { return mean_; }

  /// An estimate that errs high, the more so the less steady the samples are.
  [[nodiscard]] double padded(double deviations = 1) const {
    return mean_ + deviations * deviation_;
  }

 private:
  double mean_;
  double weight_;
  double deviation_ = 0;
  bool sampled_ = false;
};

/// The share of an eden region that survives, by how many regions were filled after it.
class SurvivalCurve {
 public:
  [[nodiscard]] double at(std::size_t recency) const {
    return recency < rates_.size() ? rates_[recency] : beyond_;
  }

  [[nodiscard]] bool is_known() const { return !rates_.empty(); }
  /// How much more than `at` has lately survived at times.
  [[nodiscard]] double excess_at(std::size_t recency) const {
    return excess_.empty() ? 0 : excess_[std::min(recency, excess_.size() - 1)];
  }

  /// Takes one collection's samples, most recent region first.
  void learn(const os::Vector<double>& rates) {
    if (rates.empty()) return;
    excess_.resize(std::max(excess_.size(), rates.size()));
    for (std::size_t i = 0; i < excess_.size(); ++i) {
      const bool comparable = i < rates.size() && is_known();
      excess_[i] = std::max(excess_decay * excess_[i], comparable ? (rates[i] - at(i)) / 2 : 0);
    }
    for (std::size_t i = 0; i < rates_.size(); ++i) {
      // What was not seen this time is older, so it survives no better than the oldest that was.
      rates_[i] = i < rates.size() ? std::lerp(rates_[i], rates[i], new_weight)
                                   : std::min(rates_[i], rates_[rates.size() - 1]);
    }
    for (std::size_t i = rates_.size(); i < rates.size(); ++i) rates_.push_back(rates[i]);
    // Older objects survive better only if the program has changed, and then its past is no guide.
    const std::span recent = std::span(rates_).first(divide_up(rates_.size(), 4));
    beyond_ = std::min(rates_.back(), std::reduce(recent.begin(), recent.end()) /
                                          static_cast<double>(recent.size()));
  }

 private:
  static constexpr double new_weight = 0.7;    ///< Of a sample, since programs change phase fast.
  static constexpr double excess_decay = 0.9;  ///< Each collection, so bursts are recalled.

  os::Vector<double> rates_;
  os::Vector<double> excess_;
  double beyond_ = 0;  ///< Where the curve is taken to stay level, past what has been seen.
};

/// The largest eden that fits in `room` together with the regions that its survivors need.
inline std::size_t largest_eden(std::size_t room,
                                os::FunctionRef<std::size_t(std::size_t eden)> reserve_for) {
  std::size_t fits = std::min<std::size_t>(room, 1);
  for (std::size_t too_big = room + 1; fits + 1 < too_big;) {
    const std::size_t middle = (fits + too_big) / 2;
    (middle + reserve_for(middle) <= room ? fits : too_big) = middle;
  }
  return fits;
}

}  // namespace tessera::runtime
