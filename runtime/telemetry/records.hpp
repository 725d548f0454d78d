// What the log and the trace are written from. A record says all that is needed to write it, so any
// may be dropped.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "os/this_thread.hpp"
#include "runtime/events/delays.hpp"
#include "runtime/events/records.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

/// For a cycle that both marks and moves one generation.
struct Collected {
  Generation generation;
  std::string_view cause;
  std::size_t used_before = 0;
  // At its end.
  std::size_t used_after = 0;
  std::size_t committed = 0;
  std::size_t reclaimed = 0;  ///< Since any cycle last ended, so that overlaps count once.
  std::optional<std::size_t> live_bytes{};  ///< Of both generations.
  bool is_unfinished = false;               ///< The heap has ended first.
};

/// A pause of a generation's cycle, or all the time that it has spent in a concurrent phase.
struct CyclePart {
  std::string_view name;
  os::Duration duration;
  bool is_pause;
};

struct CycleRecord {
  enum class Step : std::uint8_t { begins, phase_begins, phase_ends, ends, is_aborted };

  Step step;
  std::uint64_t number;
  std::string_view phase;
  os::Instant start;
  os::Instant end;
  std::optional<Collected> collected{};
  /// At the end of a generation's cycle that overlapped another or repeated a pause: all its parts.
  std::optional<os::Vector<CyclePart>> recap{};
};

/// Time that threads lost outside pauses.
struct DelayRecord {
  /// A thread that is held back for this long has stalled.
  static constexpr os::Duration stall = std::chrono::milliseconds(5);

  [[nodiscard]] bool is_stall() const { return count == 1 && held_back_of(lost) >= stall; }

  os::ThreadName thread;
  os::Instant since;  ///< The thread's previous record.
  os::Instant end;
  Delays lost;
  os::Duration longest = total_of(lost);
  std::uint64_t count = 1;
};

/// One worker's part in a job that ran beside the program.
struct WorkRecord {
  std::string_view name;
  os::ThreadName thread;
  os::Instant start;
  os::Instant end;
};

/// What the performance counters say of each phase that has run since the last such record, or of
/// the heap's whole life.
struct CountersRecord {
  os::Instant end;
  bool is_total;
  std::vector<PhaseCounts> phases;
};

using Record = std::variant<PauseRecord, CycleRecord, DelayRecord, WorkRecord, CountersRecord>;

inline os::Instant time_of(const Record& record) {
  return std::visit([](const auto& each) { return each.end; }, record);
}

}  // namespace tessera::runtime
