// Counting performance events on one thread.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "os/descriptor.hpp"
#include "os/file_thread.hpp"
#include "os/metadata.hpp"
#include "os/perf_events.hpp"

namespace tessera::os {

/// A raw count. When there are more events than counters the kernel multiplexes them, and an event
/// is then running for only a part of the time that it is enabled.
struct Tally {
  Tally& operator+=(const Tally& other) {
    return *this = {count + other.count, enabled + other.enabled, running + other.running};
  }
  /// The difference between two sums.
  Tally operator-(const Tally& other) const {
    return {count - other.count, enabled - other.enabled, running - other.running};
  }

  /// The count over the whole time, or none if there is nothing to estimate that from.
  [[nodiscard]] std::optional<std::uint64_t> estimate() const;
  [[nodiscard]] bool is_scaled() const { return running < enabled && running != 0; }

  std::uint64_t count = 0;
  std::uint64_t enabled = 0;  ///< In nanoseconds of the thread's CPU time, as is `running`.
  std::uint64_t running = 0;
};

// In the order of the events.
using Tallies = std::array<Tally, max_events>;
using Readings = std::array<std::optional<Tally>, max_events>;  ///< None if it cannot be had.

/// One of an event's encodings.
struct Counter {
  std::size_t event;
  const perf_event_attr* attributes;
  bool leads = false;  ///< The kernel schedules it and those after it together.
};

/// Puts counters in groups, within which ratios are exact, that the kernel will find room for.
Vector<Counter> plan_counters(std::span<const PerfEvent> events);

/// Adds what reading the leader of `group` gave. Returns false if that is not a whole reading.
bool add_reading(std::span<const Counter> group, std::span<const std::uint64_t> words,
                 Readings& readings);

/// Counts events on one thread of this process. Any thread may read it.
class ThreadCounters {
 public:
  /// Its descriptors are in the table of `files`, or with none in the host's. A `thread` of zero is
  /// the caller, and needs the host's table.
  explicit ThreadCounters(std::span<const PerfEvent> events, pid_t thread = 0,
                          const FileThread* files = nullptr);
  ThreadCounters(const ThreadCounters&) = delete;
  ThreadCounters& operator=(const ThreadCounters&) = delete;
  ~ThreadCounters();

  /// The errno with which the kernel refused one of an event's encodings, or zero.
  [[nodiscard]] int refusal(std::size_t event) const { return refusals_[event]; }

  /// Since the counters were opened.
  [[nodiscard]] Readings read() const;

 private:
  void run(FunctionRef<void()> job) const { files_ != nullptr ? files_->run(job) : job(); }

  const FileThread* const files_;
  Vector<Counter> counters_;        ///< Those that opened,
  Vector<Descriptor> descriptors_;  ///< and the descriptor of each.
  std::array<int, max_events> refusals_{};
};

}  // namespace tessera::os
