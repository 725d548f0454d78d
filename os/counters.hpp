// Counting performance events on one thread.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "os/descriptor.hpp"
#include "os/metadata.hpp"
#include "os/perf_events.hpp"

namespace tessera::os {

/// A raw count. When there are more events than counters the kernel multiplexes them, and an event
/// is then running for only a part of the time that it is enabled.
struct Tally {
  Tally& operator+=(const Tally& other) {
    return *this = {count + other.count, enabled + other.enabled, running + other.running,
                    failures + other.failures};
  }
  /// The difference between two sums.
  Tally operator-(const Tally& other) const {
    return {count - other.count, enabled - other.enabled, running - other.running,
            failures - other.failures};
  }

  /// The count over the whole time, or none if there is nothing to estimate that from.
  [[nodiscard]] std::optional<std::uint64_t> estimate() const;
  [[nodiscard]] bool is_scaled() const { return running < enabled && estimate().has_value(); }

  std::uint64_t count = 0;
  std::uint64_t enabled = 0;  ///< In nanoseconds, as is `running`.
  std::uint64_t running = 0;
  std::uint64_t failures = 0;  ///< Readings that could not be had.
};

/// In the order of the events.
using Tallies = std::array<Tally, max_events>;

/// Events that the kernel schedules together, so that their ratios are exact.
struct CounterGroup {
  /// Sets the members' tallies from what reading the leader gave.
  void decode(std::span<const std::uint64_t> reading, Tallies& tallies) const;

  os::Vector<Descriptor> descriptors;  ///< The leader's is first.
  os::Vector<std::size_t> events;
};

/// Counts events on the thread that makes it. Any thread may read it.
class ThreadCounters {
 public:
  explicit ThreadCounters(std::span<const PerfEvent> events);

  /// The errno with which the kernel refused an event, or zero.
  [[nodiscard]] int refusal(std::size_t event) const { return refusals_[event]; }

  /// Since the counters were opened.
  [[nodiscard]] Tallies read() const;

 private:
  os::Vector<CounterGroup> groups_;
  std::array<int, max_events> refusals_{};
};

}  // namespace tessera::os
