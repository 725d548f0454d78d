#pragma once

#include <array>

#include "runtime/collectors/marksweep/host.hpp"
#include "runtime/collectors/marksweep/space.hpp"
#include "runtime/policy/rates.hpp"

namespace tessera::runtime::marksweep {

/// Decides when to collect, and how. It works on plain numbers.
class Planner {
 public:
  /// What a pause has done.
  struct Report {
    Amount old;                 ///< After it.
    std::size_t allocated = 0;  ///< Since the last.
    std::size_t promoted = 0;
    std::size_t scanned = 0;  ///< In the heap, by the pause's own trace.
    std::size_t root_bytes = 0;
    std::size_t protected_pages = 0;
    std::size_t finalizers = 0;  ///< That are registered after it.
    os::Duration running{};      ///< Of the program, since the last.
    os::Duration marking{};
    os::Duration protecting{};
    os::Duration pause{};  ///< Less any work on a cycle.
  };

  void learn_young(const Report& report, const Wishes& wishes);
  void begin_cycle(Amount old) {
    old_at_cycle_ = old.total();
    promoted_in_cycle_ = 0;
  }
  /// For a full collection, or with `was_concurrent` the end of a cycle.
  void learn_major(const Report& report, bool was_concurrent, const Wishes& wishes);
  /// The host wants room for this much more without a collection.
  void expand(std::size_t from, std::size_t bytes) {
    floor_ = std::max(floor_, from) + bytes;
    has_filled_floor_ = false;
  }

  /// How much may be allocated before the next collection. It uses no floating point.
  [[nodiscard]] std::size_t budget(Amount old, bool is_young, const Wishes& wishes) const;
  /// Whether young collections are worth their cost just now.
  [[nodiscard]] bool prefers_young(Amount old, const Wishes& wishes) const;
  [[nodiscard]] bool is_major_due(Amount old, std::size_t finalizers, const Wishes& wishes) const;
  /// Whether a full collection would be over too soon to be worth doing beside the program.
  [[nodiscard]] bool is_full_short(Amount old, const Wishes& wishes) const;
  /// Whether a cycle has let the heap outgrow its size, so that pauses must help.
  [[nodiscard]] bool is_behind(Amount old) const { return old.total() + spare_ / 8 > capacity(); }

  /// The memory that is worth keeping from the kernel.
  [[nodiscard]] std::size_t retained_bytes() const;
  [[nodiscard]] std::size_t floor() const { return floor_; }

 private:
  /// The least room to allocate in. A program with no live data stays about this small.
  static constexpr std::size_t least_spare = 768 * kib;
  static constexpr std::size_t first_spare = 1 * mib;

  [[nodiscard]] std::size_t capacity() const { return std::max(floor_, live_ + spare_); }
  [[nodiscard]] std::size_t trigger() const;
  [[nodiscard]] bool is_full_bearable(Amount old, const Wishes& wishes) const;
  [[nodiscard]] double full_seconds(Amount old) const;
  void learn_pause(const Report& report);
  void bound_budgets(const Report& report, double repeated, const Wishes& wishes);
  void judge_young(const Report& report, double repeated, const Wishes& wishes);

  std::size_t live_ = 0;  ///< By the last major collection.
  std::size_t spare_ = first_spare;
  std::size_t floor_ = 0;
  bool has_filled_floor_ = false;
  bool uses_cycles_ = false;
  std::size_t shortest_budget_ = 0;       ///< That leaves the program half of the time.
  std::size_t longest_budget_ = 4 * mib;  ///< That a young pause could mark in good time.
  std::size_t paced_budget_ = 2 * mib;    ///< Less than a pause can mark of a cycle that is behind.
  std::array<std::size_t, 3> capacities_{};  ///< That the latest major collections called for.

  Rate seconds_per_byte_{1e-9};  ///< Of marking.
  Rate allocation_rate_{500.0 * mib};
  double fixed_seconds_ = 0;  ///< Of a pause.
  Rate young_work_;      ///< The part of a young pause that grows with it, for each byte allocated.
  Rate young_cost_;      ///< In seconds for each byte allocated.
  Rate young_overhead_;  ///< The part of that which is not the marking of survivors.

  // Since the last major collection.
  std::size_t young_collections_ = 0;
  std::size_t allocated_ = 0;
  std::size_t finalizers_ = 0;  ///< At it.

  std::size_t old_at_cycle_ = 0;
  std::size_t promoted_in_cycle_ = 0;
  std::size_t surviving_sixteenths_ = 1;  ///< Of the last young collection, and at least one.

  std::size_t young_trials_ = 0;  ///< Since they were last given up.
  std::size_t fulls_to_go_ = 0;   ///< Before young collections are tried again.
  std::size_t next_abstinence_ = 2;
  bool young_is_futile_ = false;  ///< Even though a full collection passes the goal.
};

}  // namespace tessera::runtime::marksweep
