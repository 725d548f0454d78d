#pragma once

#include <atomic>
#include <optional>

#include "os/resources.hpp"
#include "runtime/collectors/collector.hpp"
#include "runtime/policy/idle_rule.hpp"
#include "runtime/workers/background_thread.hpp"

namespace tessera::runtime {

/// Frees the chunks of roots and weak entries that are empty. `thread` is running, and polls.
void prune_tables(const HeapParts& heap, MutatorThread& thread);

/// The thread that looks after a heap when no allocation does. It collects for a program that has
/// gone quiet, or is short of types. And it keeps the heap within what the machine and its control
/// groups have to spare, by a limit that steers the collector's sizing and has free frames given
/// back.
class HeapWatch {
 public:
  explicit HeapWatch(Collector& collector);

  /// Call when the heap has grown. The watch sleeps for good while there is nothing to gain.
  void on_growth() {
    if (!awake_ && matters() && !awake_.exchange(true)) thread_.wake();
  }
  /// Has the collector start a survey of types, when the heap can be paused at once.
  void suggest_type_survey() {
    is_survey_suggested_ = true;
    thread_.wake();
  }
  /// Has a thorough survey run, and then the cleanups that are due. Tickets rise from one.
  void demand_type_survey(std::uint64_t ticket) {
    demanded_ = ticket;
    thread_.wake();
  }
  [[nodiscard]] bool owes_type_survey(std::uint64_t ticket) const {
    return demanded_ >= ticket && answered_ < ticket;
  }
  void stop() { thread_.stop(); }

 private:
  bool step();
  void look_at_types(std::uint64_t demanded);
  void look_at_pressure();
  void look_at_idleness();
  void collect_idle(MutatorThread& thread);
  void give_back_holes(MutatorThread& thread);
  bool can_pause();
  [[nodiscard]] IdleRule::Sample sample() const;
  [[nodiscard]] bool feels_pressure() const;
  [[nodiscard]] bool is_worth_collecting() const;
  [[nodiscard]] bool has_large_tables() const;
  [[nodiscard]] bool matters() const {
    return feels_pressure() || is_worth_collecting() || has_large_tables() ||
           is_survey_suggested_ || demanded_ != answered_ || type_totals.waiting() != 0 ||
           heap_.space.service.lacks_thread();
  }

  Collector& collector_;
  const HeapParts& heap_;
  std::optional<os::MemoryGauge> gauge_;
  std::uint64_t allocated_at_look_ = 0;
  std::uint64_t allocated_at_collection_ = 0;
  IdleRule idle_rule_;
  std::atomic<bool> awake_{false};
  std::atomic<bool> is_survey_suggested_{false};
  std::atomic<std::uint64_t> demanded_{0};
  std::atomic<std::uint64_t> answered_{0};
  BackgroundThread thread_;
};

}  // namespace tessera::runtime
