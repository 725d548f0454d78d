// What a log line can say. Views point into the line. Sizes are in MiB.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include "runtime/events/delays.hpp"

namespace tessera::report {

enum class Collector { unknown, serial, parallel, g1, cms, zgc, generational_zgc, shenandoah };

/// Generational ZGC's line prefixes: "y:", "Y:" and "O:".
enum class Generation { whole_heap, minor_young, major_young, old };

struct HeapChange {
  double before = 0;
  double after = 0;
  std::optional<double> capacity{};
};

struct UsingCollector {
  Collector collector;
};
struct TesseraBanner {
  std::string_view version;
  std::string_view collector;
};
/// Of Tessera's log.
struct FormatVersion {
  static constexpr double newest_known = 2;
  double version;
};
struct DroppedLines {
  std::uint64_t count;
};
struct JdkVersion {
  std::string_view version;
};
struct RegionSize {
  double size;
};
struct MaxCapacity {
  double size;
};

struct Pause {
  /// `phase` is a pause inside a concurrent cycle.
  enum class Kind { young, mixed, full, degenerated, phase };
  Kind kind = Kind::phase;
  std::string_view name;
  std::string_view cause;
  Generation generation = Generation::whole_heap;
  double ms = 0;
  std::optional<HeapChange> heap;
  bool evacuation_failed = false;
};
/// A part of one of Tessera's pauses, or of any collector's concurrent cycle.
struct Phase {
  std::string_view name;
  double ms;
  bool concurrent;
};
/// Tessera's count of a pause's workers, which no JDK words this way.
struct Workers {};
/// JDK 11 to 20 say so on a line of its own.
struct EvacuationFailure {};

/// ZGC's first line of a cycle, or with `heap` its last.
struct Cycle {
  enum class Kind { single, minor, major };
  Kind kind;
  std::string_view cause;
  std::optional<HeapChange> heap;
};
/// Which generation a cycle of Tessera's `concurrent` collects, since its title does not say.
struct CycleGeneration {
  bool old;
};
/// Why Shenandoah starts its next collection.
struct Trigger {
  std::string_view cause;
};
/// Where Shenandoah frees regions.
struct Cleanup {
  HeapChange heap;
  bool young_only;
};

struct OldSpace {
  double growth;
  Collector collector;
};
/// What one of Tessera's pauses promoted, exactly.
struct Promotion {
  double size;
};
/// What was born old before such a pause. The heap's sizes do not show it.
struct Pretenured {
  double size;
};
/// One of G1's counts of regions, before and after a pause.
struct Regions {
  bool old;
  double before;
  double after;
};
/// The first and last sizes in a row of ZGC's heap table.
struct HeapRow {
  enum class Kind { live, reclaimed, promoted };
  Kind kind;
  Generation generation;
  double first;
  double last;
};

struct Stall {
  std::string_view kind;
  double ms;
};
/// Tessera's short delays to allocations, summed.
struct Pacing {
  std::uint64_t count;
  double max_ms;
  double total_ms;
};
/// The causes of the delays on the line before, in the order of `runtime::delay_causes`.
struct Losses {
  std::array<double, runtime::delay_causes.size()> ms;
};
struct OutOfMemory {};
/// JDK 11 names the operation on a line before the times.
struct SafepointBegins {
  std::string_view operation;
};
struct Safepoint {
  std::string_view operation;
  std::string_view last_thread;
  double reaching_ms;
  double total_ms;
};
struct Exit {};

using Event =
    std::variant<std::monostate, UsingCollector, TesseraBanner, FormatVersion, DroppedLines,
                 JdkVersion, RegionSize, MaxCapacity, Pause, Phase, Workers, EvacuationFailure,
                 Cycle, CycleGeneration, Trigger, Cleanup, OldSpace, Promotion, Pretenured, Regions,
                 HeapRow, Stall, Pacing, Losses, OutOfMemory, SafepointBegins, Safepoint, Exit>;

struct Message {
  /// The N of "GC(N)".
  std::optional<std::int64_t> gc_id;
  Event event;

  template <typename... Events>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<Events>(event) || ...);
  }
  /// These give away a log of Tessera's that has lost its banner.
  [[nodiscard]] bool is_only_tesseras() const {
    return is<TesseraBanner, Workers, Promotion, Pretenured, CycleGeneration, Pacing, Losses,
              DroppedLines>();
  }
};

/// Goes by the text alone, because tags are a decorator that a log may lack.
Message parse_message(std::string_view text);

}  // namespace tessera::report
