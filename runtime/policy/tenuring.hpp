#pragma once

#include "runtime/events/records.hpp"
#include "runtime/policy/survival.hpp"

namespace tessera::runtime {

/// The lowest age at which objects are promoted, such that the younger ones fit in `room` bytes.
inline unsigned tenuring_threshold(const AgeTable& ages, std::size_t room, unsigned limit) {
  std::size_t total = 0;
  for (unsigned age = 1; age < limit; ++age) {
    total += ages[age];
    if (total > room) return age;
  }
  return limit;
}

/// The share of survivors that survive once more.
class Longevity {
 public:
  /// Of `before` bytes of survivors, this collection has found `after` alive.
  void count(std::size_t before, std::size_t after) {
    before_ += before;
    after_ += after;
  }
  void end_collection() {
    if (before_ != 0) share_.add(real(after_) / real(before_));
    before_ = after_ = 0;
  }
  void expect_all() { share_.add(1); }
  [[nodiscard]] double share() const { return share_.mean(); }

 private:
  /// Even odds at first. Samples may be many collections apart, so each counts for half.
  Average share_{0.5, 0.5};
  std::size_t before_ = 0;
  std::size_t after_ = 0;
};

/// Chooses the age at which objects are promoted. Survivors age for as long as they fit, but those
/// that are known to live on are promoted at once, except for an occasional sample.
class Tenuring {
 public:
  struct Tuning {
    /// When this share of survivors lives on, ageing them only has them traced again.
    double long_lived_share;
    /// In collections: how often to age them all the same, in case they have begun to die sooner.
    std::size_t probe_interval;
    /// So few cost nothing to age, whatever becomes of them.
    std::size_t few_bytes;
  };
  Tenuring(unsigned max_age, Tuning tuning) : limit(max_age), tuning_(tuning), fitting_(limit) {}

  /// Ends a collection that has found `ages` and `promoted` bytes. Survivors may take `room` bytes.
  void learn(const AgeTable& ages, std::size_t promoted, std::size_t room) {
    longevity.end_collection();
    found_bytes_ = std::reduce(ages.begin(), ages.end()) + promoted;
    fitting_ = tenuring_threshold(ages, room, limit);
  }

  /// The threshold that room alone calls for.
  [[nodiscard]] unsigned fitting() const { return fitting_; }
  [[nodiscard]] bool promotes_at_once() const {
    return longevity.share() >= tuning_.long_lived_share && found_bytes_ > tuning_.few_bytes;
  }
  [[nodiscard]] unsigned threshold(std::size_t collection) const {
    if (!promotes_at_once()) return fitting_;
    return std::min(fitting_, collection % tuning_.probe_interval == 0 ? 1U : 0U);
  }

  const unsigned limit;
  Longevity longevity;

 private:
  Tuning tuning_;
  unsigned fitting_;
  std::size_t found_bytes_ = 0;
};

}  // namespace tessera::runtime
