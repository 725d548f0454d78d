#pragma once

#include <array>
#include <atomic>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/policy.hpp"
#include "runtime/collectors/pacer.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/policy/old_generation.hpp"
#include "runtime/policy/survival.hpp"

namespace tessera::runtime::concurrent {

/// Keeps the figures that the rules go by, and applies them: when cycles start, how many workers
/// they get, and how fast the program may allocate meanwhile.
class Director {
 public:
  Director(const HeapParts& heap, const Pacer& pacer);

  // For running threads.
  /// Returns whether the rules should be looked at again.
  bool on_allocation(std::size_t bytes);
  /// Whether the heap has outgrown its capacity while the driver has yet to look at the rules.
  [[nodiscard]] bool is_overdue() const;
  [[nodiscard]] Pacer::Pace pace(std::size_t bytes) const;

  // For the thread that drives the cycles.
  /// The rule that starts a young cycle now. If there is none, arranges for `on_allocation` to say
  /// when there may be.
  std::optional<std::string_view> due();
  /// Whether a young cycle that starts now should take the old generation along.
  [[nodiscard]] bool old_is_due() const;
  [[nodiscard]] std::size_t workers(bool hurried) const;
  /// Whether the old generation leaves so little room that fuller regions are worth emptying.
  [[nodiscard]] bool is_crowded() const { return old_bytes() > crowded_share * capacity(); }

  void on_start(bool major);
  void on_old_marked(std::size_t live_bytes) { old_live_ = real(live_bytes); }
  void on_end(Generation generation, os::Duration work);

 private:
  static constexpr double crowded_share = 0.6;  ///< Of the capacity. Young cycles need the rest.

  /// A generation's cycle in progress. Running threads read it.
  struct Progress {
    std::atomic<bool> is_on{false};
    std::atomic<os::Instant> start{};
    std::atomic<double> expected_seconds{0};

    [[nodiscard]] double seconds_left(os::Instant now) const {
      return is_on ? runtime::seconds_left(expected_seconds, os::seconds(now - start.load())) : 0;
    }
  };

  [[nodiscard]] double live() const { return old_live_ + pinned_young_; }
  [[nodiscard]] Gauges gauges() const;
  [[nodiscard]] double wanted_capacity() const;
  [[nodiscard]] double capacity() const;
  [[nodiscard]] double old_bytes() const;
  [[nodiscard]] double headroom() const;
  void measure_rate();
  [[nodiscard]] double until_next_look() const;
  void resize();

  const HeapParts heap_;
  Space& space_;
  const Pacer& pacer_;
  const bool uses_all_workers_;
  Capacity capacity_;

  std::array<Progress, 2> progress_;
  std::array<os::Duration, 2> helped_at_start_{};
  std::atomic<double> promoted_share_{0};

  Average rate_;  ///< Over cycles.
  double present_rate_ = 0;
  struct {
    os::Instant time = os::Clock::now();
    std::uint64_t allocated = 0;
    os::Duration lost{};
  } measured_;                   ///< When that was last brought up to date.
  Average young_seconds_{1e-3};  ///< A guess until the first cycle, as are those below.
  Average young_work_{1e-3};
  // The CPU seconds that a cycle takes. Idle time that the program gives costs nothing.
  Average young_cost_{1e-3};
  Rate old_cost_{1e-9};                   ///< For each live byte.
  std::atomic<double> last_capacity_{0};  ///< For running threads.
  OldGeneration old_{{.promoted_share = 0, .seconds_per_byte = 3e-9, .density = 0.7}};
  std::atomic<double> old_live_{0};
  std::atomic<double> pinned_young_{0};  ///< It stays young, however long it lives.
  double old_at_end_ = 0;                ///< Of the last cycle of either kind.
  double grown_ = 0;                     ///< Since the last young cycle started.
  double used_at_end_ = 0;
  std::size_t cycles_ = 0;
  std::uint64_t allocated_at_start_ = 0;
  std::uint64_t allocated_at_major_ = 0;

  os::Duration lost_at_start_{};

  alignas(os::cache_line_bytes) std::atomic<std::uint64_t> allocated_{0};
  std::atomic<std::uint64_t> look_at_{0};
};

}  // namespace tessera::runtime::concurrent
