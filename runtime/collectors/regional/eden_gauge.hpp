#pragma once

#include <array>
#include <atomic>

#include "runtime/collectors/regional/policy.hpp"
#include "runtime/collectors/regional/predictor.hpp"
#include "runtime/collectors/regional/refinement.hpp"
#include "runtime/collectors/young_planner.hpp"
#include "runtime/trace/remembered/remembered_sets.hpp"

namespace tessera::runtime::regional {

/// Sizes eden by time. It follows what the next pause would cost as the program allocates and
/// dirties cards, has the cards refined when they add up, and says when the pause is due.
class EdenGauge {
 public:
  EdenGauge(const Space& space, const RememberedSets& sets, Refinement& refinement)
      : space_(space), sets_(sets), refinement_(refinement) {}

  /// For running threads.
  [[nodiscard]] bool is_spent() const;
  void on_allocation(std::size_t bytes) { on_progress((bytes_ += bytes) + pretenured_); }
  void on_pretenured(std::size_t bytes) { on_progress(bytes_ + (pretenured_ += bytes)); }
  void on_weak_entries(std::size_t added) {
    if (added != 0) weak_entries_ += added;
  }

  // In a pause.
  /// Lets eden grow to `most_regions`, or until the pause would take `target`. Returns the number
  /// of regions that it can reach.
  std::size_t set(const Predictor& predictor, const YoungPlanner& planner, const Work& fixed,
                  double target, std::size_t most_regions);
  /// Starts again with an empty eden. The program ran for `seconds` since the last time.
  void on_evacuated(const EvacuationResult& result, double seconds);
  void on_compacted();

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Whether slots should be listed until the next evacuation.
  [[nodiscard]] bool lists_slots() const { return lists_slots_; }
  /// Added since the last evacuation.
  [[nodiscard]] std::size_t weak_entries() const { return weak_entries_; }
  /// The dirty cards that the last evacuation left, and an estimate of those there are now.
  [[nodiscard]] std::size_t cards_left() const { return cards_left_; }
  [[nodiscard]] double dirty_cards() const;

 private:
  [[nodiscard]] double new_cards() const;
  void on_progress(std::size_t total_bytes);

  [[nodiscard]] os::Duration look_interval() const {
    constexpr double least_seconds = 0.1, targets = 20;  // Seldom, since a look sweeps the table.
    return duration_of(std::max(least_seconds, targets * target_));
  }

  const Space& space_;
  const RememberedSets& sets_;
  Refinement& refinement_;
  EdenCosts costs_;
  double target_ = 0;
  std::size_t growth_limit_ = 2;  ///< In regions, so that a guess is never far beyond experience.
  std::size_t cards_left_ = 0;
  bool tracking_ = false;  ///< More stores dirty a card while old regions are tracked.
  std::array<Rate, 2> cards_per_byte_;
  /// Stores of references to older young objects, such as pinned ones, go on all the same.
  Rate cards_per_pretenured_byte_;
  SlotListing listing_;
  bool lists_slots_ = false;
  Rate cards_a_second_;
  Rate seconds_per_swept_card_{100e-9};
  alignas(os::cache_line_bytes) std::atomic<std::size_t> bytes_{0};
  std::atomic<std::size_t> pretenured_{0};
  std::atomic<std::size_t> weak_entries_{0};
  std::atomic<os::Instant> next_look_{os::Instant::max()};
};

}  // namespace tessera::runtime::regional
