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
/// gone quiet. And it keeps the heap within what the machine and its control groups have to spare,
/// by a limit that steers the collector's sizing and has free frames given back.
class HeapWatch {
 public:
  explicit HeapWatch(Collector& collector);

  /// Call when the heap has grown. The watch sleeps for good while there is nothing to gain.
  void on_growth() {
    if (!awake_ && matters() && !awake_.exchange(true)) thread_.wake();
  }
  void stop() { thread_.stop(); }

 private:
  bool step();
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
    return feels_pressure() || is_worth_collecting() || has_large_tables();
  }

  Collector& collector_;
  const HeapParts& heap_;
  std::optional<os::MemoryGauge> gauge_;
  std::uint64_t allocated_at_look_ = 0;
  std::uint64_t allocated_at_collection_ = 0;
  IdleRule idle_rule_;
  std::atomic<bool> awake_{false};
  BackgroundThread thread_;
};

}  // namespace tessera::runtime
