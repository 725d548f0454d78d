// Plain records of what a heap has done.
#pragma once

#include <array>
#include <optional>

#include "os/metadata.hpp"
#include "os/this_thread.hpp"
#include "runtime/events/units.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

/// A worker's number in a job. Zero is the thread that runs the job.
enum class WorkerId : std::uint32_t {};
constexpr std::size_t index(WorkerId worker) { return static_cast<std::size_t>(worker); }

/// One worker's part in one job.
struct WorkerSpan {
  WorkerId worker;
  os::Instant start;
  os::Instant end;
  os::CpuTime helper_cpu;  ///< None for worker zero.
};

/// Bytes that stayed young, by the number of collections that they have now survived.
using AgeTable = std::array<std::size_t, 16>;

struct RegionCounts {
  std::size_t eden = 0;
  std::size_t survivor = 0;
  std::size_t old = 0;
  std::size_t large_young = 0;
  std::size_t large_old = 0;

  [[nodiscard]] std::size_t all_young() const { return eden + survivor + large_young; }
  [[nodiscard]] std::size_t all_old() const { return old + large_old; }
};

/// The sum of a pause's evacuations.
struct Survival {
  unsigned threshold = 0;
  std::size_t room = 0;
  AgeTable ages{};
  std::size_t copied_bytes = 0;
  std::size_t promoted_bytes = 0;
  bool failed = false;
  std::size_t pretenured_bytes = 0;  ///< Since the last evacuation.
};

/// The objects that stacks and Pins hold.
struct PinnedAmount {
  std::size_t objects = 0;
  std::size_t bytes = 0;
};

/// Why an old region gets a remembered set, keeps it, goes without or loses it.
enum class SetVerdict : std::uint8_t {
  // At remark.
  needed,
  pays,
  too_full,
  being_filled,
  does_not_pay,
  no_room,
  too_little_garbage,
  // At cleanup, and the last two in mixed pauses too.
  complete,
  too_little_left,
  too_slow,
  outgrown,
};
inline constexpr std::size_t set_verdicts = static_cast<std::size_t>(SetVerdict::outgrown) + 1;

struct JudgedRegion {
  SetVerdict verdict;
  std::size_t region;
  std::size_t live_bytes;
};

struct PauseRecord {
  Event pause;
  os::Instant end;
  std::uint64_t number = 0;  ///< Of the collection, or of the cycle that the pause is part of.
  os::Duration since_last{};
  std::optional<os::ThreadName> last_thread;
  os::CpuTime cpu;
  RegionCounts before;
  RegionCounts after;
  std::size_t eden_budget = 0;
  std::optional<Survival> survival;
  std::optional<PinnedAmount> pinned;     ///< If the pause has looked.
  std::optional<std::size_t> live_bytes;  ///< If it has ended a trace of the whole heap.
  os::Vector<JudgedRegion> judged;
  os::Vector<Event> phases;
  os::Vector<WorkerSpan> worker_spans;
};

/// The heap at one moment, in bytes.
struct Usage {
  std::size_t used = 0;
  std::size_t committed = 0;
  std::uint64_t allocated = 0;  ///< Since it started.
};

}  // namespace tessera::runtime
