// Everything that is known about one log.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/events/delays.hpp"
#include "tools/report/events.hpp"
#include "tools/report/heap_account.hpp"
#include "tools/report/statistics.hpp"
#include "tools/report/timeline.hpp"

namespace tessera::report {

/// Who wanted a collection.
enum class Origin { heap, program, tool, metadata, humongous };
/// `cause` is in the log's words.
Origin origin_of(std::string_view cause);

struct Cause {
  Origin origin = Origin::heap;
  std::uint64_t collections = 0;
  Tally pauses;
};

struct Moment {
  std::optional<double> seconds;
  std::string date;
};

struct LongPause {
  double ms;
  Moment end;
  std::int64_t gc_id;
  std::string name;
  std::string cause;
};

struct Safepoints {
  static constexpr double slow_ms = 10;

  Tally stopped;
  Tally reaching;
  std::uint64_t slow = 0;
  Moment slowest;
  std::string slowest_operation;
  std::string slowest_thread;

  // The time at safepoints that went neither to a collection nor to waiting for threads.
  Named<Tally> other_operations;
  /// Those of `slow_ms` or more.
  Tally long_other;
  Series long_other_series;
  Moment longest_other;
  std::string longest_other_operation;
};

struct Figures {
  std::vector<std::string> files;
  /// Empty unless its files hold several.
  std::string process;
  /// What a reader must know to trust the figures.
  std::set<std::string> notes;
  /// Whose grammar the log is in. Tessera borrows the JDK's.
  Collector grammar = Collector::unknown;
  bool is_tessera = false;
  /// As the banner has it.
  std::string tessera_collector;
  std::string version;
  std::uint64_t stretches = 1;
  std::uint64_t dropped_lines = 0;
  Timeline timeline;

  Tally pauses;
  Distribution pause_lengths;
  Named<Series> pause_series;
  std::vector<MinimumUtilisation> utilisation;
  std::vector<LongPause> longest;
  Named<Tally> kinds;
  /// Tessera's only.
  Named<Tally> pause_phases;
  Named<Tally> concurrent_phases;
  Named<Cause> causes;
  std::uint64_t collections = 0;
  Tally full;
  /// The full collections that nobody asked for and that class metadata did not cause.
  Tally forced_full;
  Tally degenerated;
  Tally young;
  std::uint64_t evacuation_failures = 0;
  std::uint64_t out_of_memory = 0;
  Tally stalls;
  Named<Tally> stall_kinds;
  /// The same time by its causes, where the log gives those, in the order of `delay_causes`.
  std::array<double, runtime::delay_causes.size()> lost_ms{};
  Safepoints safepoints;
  HeapAccount heap;

  /// The entry for a cause that the log words like this.
  Cause& cause(std::string_view logged);
  [[nodiscard]] std::string_view name_of_cause(std::string_view logged) const;
  [[nodiscard]] std::string collector() const;
  /// ZGC's pauses are under gc+phases, which plain -Xlog:gc leaves out.
  [[nodiscard]] bool lacks_pauses() const { return pauses.count == 0 && collections > 0; }

  // Each is empty where the log cannot tell.
  [[nodiscard]] std::optional<double> elapsed_seconds() const;
  [[nodiscard]] std::optional<double> pause_percentile(double percent) const;
  [[nodiscard]] std::optional<double> throughput_percent() const;
  [[nodiscard]] std::optional<double> allocation_mib_per_s() const;
  [[nodiscard]] std::optional<double> promotion_mib_per_s() const;
  [[nodiscard]] std::optional<double> live_trend_mib_per_min() const;
  /// Window in ms against percent, for the windows that fit in the log.
  [[nodiscard]] std::vector<Point> utilisation_curve() const;
};

}  // namespace tessera::report
