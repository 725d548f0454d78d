// Each rule looks at the figures and, if it applies, says what it saw and what would help.
#include "tools/report/findings.hpp"

#include <fmt/format.h>

#include <array>
#include <optional>

#include "tools/report/scanner.hpp"

namespace tessera::report {
namespace {

using Result = std::optional<Finding>;

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string cost(const Tally& tally) {
  return fmt::format("{:.1f} ms (longest {:.1f} ms)", tally.total_ms, tally.max_ms);
}

bool is_zgc(const Figures& f) {
  return f.grammar == Collector::zgc || f.grammar == Collector::generational_zgc;
}

bool is_concurrent(const Figures& f) { return is_zgc(f) || f.grammar == Collector::shenandoah; }

Cause collections_from(const Figures& f, Origin origin) {
  Cause sum;
  for (const auto& [name, cause] : f.causes) {
    if (cause.origin != origin) continue;
    sum.collections += cause.collections;
    sum.pauses.total_ms += cause.pauses.total_ms;
  }
  return sum;
}

std::string describe(const Figures& f, const Cause& cause, std::string_view who) {
  const std::string what = fmt::format("{} {}", who, counted(cause.collections, "collection"));
  if (f.lacks_pauses()) return what + ".";
  return fmt::format("{}, with {:.1f} ms of pauses.", what, cause.pauses.total_ms);
}

/// For a collector that ran out of room before its concurrent work was done.
std::string more_headroom(const Figures& f) {
  if (f.is_tessera) return "Raise heap=, or set soft-heap= below it so that cycles start earlier.";
  if (f.grammar == Collector::g1) {
    return "Raise -Xmx, or start marking earlier with a higher -XX:G1ReservePercent.";
  }
  if (f.version.starts_with("11.")) return "Raise -Xmx or -XX:ConcGCThreads.";
  return "Raise -Xmx, set -XX:SoftMaxHeapSize below it so that cycles start earlier, or raise "
         "-XX:ConcGCThreads.";
}

Result dropped_lines(const Figures& f) {
  if (f.dropped_lines == 0) return {};
  return Finding{"dropped_lines",
                 fmt::format("A slow or full disk cost the log {}, so the figures are incomplete.",
                             counted(f.dropped_lines, "line")),
                 "Point log= at another disk, or lower log-size= or log-files=."};
}

Result out_of_memory(const Figures& f) {
  if (f.out_of_memory == 0) return {};
  return Finding{"out_of_memory",
                 counted(f.out_of_memory, "allocation") + " failed because the heap was full.",
                 f.is_tessera ? "Raise heap=." : "Raise -Xmx."};
}

Result full_collections(const Figures& f) {
  if (f.forced_full.count == 0) return {};
  std::string advice = f.is_tessera ? "Raise heap=, or mark concurrently with collector=regional."
                                    : "Raise -Xmx, or mark concurrently with -XX:+UseG1GC.";
  if (f.grammar == Collector::g1 || is_concurrent(f)) advice = more_headroom(f);
  return Finding{"full_collections",
                 fmt::format("{} stopped the program for {}.",
                             counted(f.forced_full.count, "full collection"), cost(f.forced_full)),
                 advice};
}

Result evacuation_failures(const Figures& f) {
  if (f.evacuation_failures == 0) return {};
  return Finding{"evacuation_failures",
                 counted(f.evacuation_failures, "evacuation") + " had to leave survivors in place.",
                 f.is_tessera ? "Raise heap=, or lower young= so that less survives at once."
                              : "Raise -Xmx, or keep more free with -XX:G1ReservePercent."};
}

Result degenerated_cycles(const Figures& f) {
  if (f.degenerated.count == 0) return {};
  return Finding{"degenerated_cycles",
                 fmt::format("{} ran out of memory and finished in a pause, for {}.",
                             counted(f.degenerated.count, "cycle"), cost(f.degenerated)),
                 more_headroom(f)};
}

Result stalls(const Figures& f) {
  // More room would not spare a program the cost of commits, barriers or safepoints.
  double routine_ms = 0;
  for (std::size_t i = 0; i < f.lost_ms.size(); ++i) {
    Delays alone;
    alone.*runtime::delay_causes[i].member = os::Duration(1);
    if (runtime::held_back_of(alone) == os::Duration()) routine_ms += f.lost_ms[i];
  }
  if (f.stalls.total_ms - routine_ms < 10) return {};
  return Finding{"stalls",
                 fmt::format("Threads waited for the collector outside pauses: {}, {}.",
                             counted(f.stalls.count, "stall"), cost(f.stalls)),
                 more_headroom(f)};
}

Result slow_safepoints(const Figures& f) {
  const Safepoints& all = f.safepoints;
  if (all.slow == 0) return {};
  std::string evidence =
      fmt::format("{} waited {} ms or more for a thread to stop. The worst took {:.1f} ms",
                  counted(all.slow, "safepoint"), Safepoints::slow_ms, all.reaching.max_ms);
  if (!all.slowest_operation.empty()) evidence += ", for " + all.slowest_operation;
  if (all.slowest.seconds) evidence += fmt::format(", at {:.3f} s", *all.slowest.seconds);
  if (!all.slowest_thread.empty()) evidence += "; the last thread was " + all.slowest_thread;
  return Finding{"slow_safepoints", evidence + ".",
                 f.is_tessera
                     ? "Poll more often in that thread's long loops, wait only inside "
                       "Mutator::blocking, and check that it gets a CPU."
                     : "Name the thread with -XX:+SafepointTimeout -XX:SafepointTimeoutDelay=10. "
                       "If it is in a counted loop, use -XX:+UseCountedLoopSafepoints."};
}

Result long_safepoints(const Figures& f) {
  const Safepoints& all = f.safepoints;
  if (all.long_other.count == 0) return {};
  const std::string& operation = all.longest_other_operation;
  std::string evidence = fmt::format(
      "{} stopped the program for {} ms or more outside any collection, {:.1f} ms in all",
      counted(all.long_other.count, "safepoint"), Safepoints::slow_ms, all.long_other.total_ms);
  if (const auto seconds = f.elapsed_seconds()) {
    evidence += fmt::format(" or {:.1f}% of the time", all.long_other.total_ms / 10 / *seconds);
  }
  evidence += fmt::format(". The longest took {:.1f} ms", all.long_other.max_ms);
  if (!operation.empty()) evidence += ", for " + operation;
  if (const auto at = all.longest_other.seconds) evidence += fmt::format(", at {:.3f} s", *at);
  std::string advice =
      "No setting of the collector shortens these. Find what asks for that operation, such as an "
      "agent or a profiler.";
  if (contains(operation, "Dump") || contains(operation, "Thread") ||
      contains(operation, "Inspection") || contains(operation, "Deadlock")) {
    advice = "Take thread dumps and heap dumps less often, or away from peak load.";
  }
  if (contains(operation, "Bias")) advice = "Run with -XX:-UseBiasedLocking.";
  return Finding{"long_safepoints", evidence + ".", advice};
}

Result growing_live_set(const Figures& f) {
  const auto live = f.heap.live_set();
  if (!live || !live->growing) return {};
  std::string evidence =
      fmt::format("The live set kept growing, from {:.0f} to {:.0f} MiB", live->first, live->last);
  if (const auto trend = f.live_trend_mib_per_min()) {
    evidence += *trend < 1 ? fmt::format(", at {:.2f} MiB an hour", *trend * 60)
                           : fmt::format(", at {:.1f} MiB a minute", *trend);
  }
  return Finding{"growing_live_set", evidence + ".",
                 f.is_tessera ? "Look for a leak with Mutator::census and sampling=on. If the "
                                "growth is meant, raise heap=."
                              : "Look for a leak with jcmd PID GC.class_histogram. If the growth "
                                "is meant, raise -Xmx."};
}

Result explicit_collections(const Figures& f) {
  const Cause cause = collections_from(f, Origin::program);
  if (cause.collections == 0) return {};
  std::string advice = "Remove the calls, or ignore them with ";
  advice += f.is_tessera ? "explicit-gc=off." : "-XX:+DisableExplicitGC.";
  if (!f.is_tessera && f.grammar == Collector::g1) {
    advice += " -XX:+ExplicitGCInvokesConcurrent keeps them and shortens their pauses.";
  }
  return Finding{"explicit_collections", describe(f, cause, "The program asked for"), advice};
}

Result tool_collections(const Figures& f) {
  const Cause cause = collections_from(f, Origin::tool);
  if (cause.collections == 0) return {};
  return Finding{
      "tool_collections",
      describe(f, cause,
               f.is_tessera ? "Mutator::census caused" : "Heap dumps or other tools caused"),
      "Inspect the heap less often, or away from peak load."};
}

Result metadata_collections(const Figures& f) {
  const Cause cause = collections_from(f, Origin::metadata);
  if (cause.collections == 0 || f.is_tessera) return {};
  return Finding{"metadata_collections", describe(f, cause, "Class metadata caused"),
                 "Raise -XX:MetaspaceSize."};
}

Result humongous_allocations(const Figures& f) {
  const Cause cause = collections_from(f, Origin::humongous);
  if (cause.collections * 10 <= f.collections) return {};
  return Finding{
      "humongous_allocations",
      describe(f, cause, f.is_tessera ? "Large objects caused" : "Very large objects caused"),
      f.is_tessera ? "Raise heap=, or reuse large arrays."
                   : "Raise -XX:G1HeapRegionSize to over twice their size."};
}

Result long_young_pauses(const Figures& f) {
  if (f.young.max_ms <= 200) return {};
  std::string advice = f.is_tessera ? "Lower young=, or keep a pause goal with collector=regional."
                                    : "Lower -Xmn, or use -XX:+UseZGC.";
  if (f.grammar == Collector::g1) {
    advice = f.is_tessera ? "Lower pause=, leave young= to the heap, or raise workers=."
                          : "Lower -XX:MaxGCPauseMillis, or use -XX:+UseZGC.";
  }
  return Finding{"long_young_pauses",
                 fmt::format("The longest young or mixed pause took {:.1f} ms.", f.young.max_ms),
                 advice};
}

Result low_throughput(const Figures& f) {
  const auto seconds = f.elapsed_seconds();
  const double percent = seconds ? f.young.total_ms / 10 / *seconds : 0;
  if (percent <= 10 || f.young.count < 5) return {};
  std::string advice = f.is_tessera ? "Raise heap= and young=" : "Raise -Xmx and -Xmn";
  if (f.grammar == Collector::g1) {
    advice = f.is_tessera ? "Raise heap= or pause=" : "Raise -Xmx or -XX:MaxGCPauseMillis";
  }
  return Finding{"low_throughput",
                 fmt::format("Young and mixed pauses took {:.1f}% of the time.", percent),
                 advice + ", so that objects have longer to die."};
}

}  // namespace

std::vector<Finding> findings_of(const Figures& figures) {
  static constexpr std::array rules{dropped_lines,         out_of_memory,      full_collections,
                                    evacuation_failures,   degenerated_cycles, stalls,
                                    long_safepoints,       slow_safepoints,    growing_live_set,
                                    explicit_collections,  tool_collections,   metadata_collections,
                                    humongous_allocations, long_young_pauses,  low_throughput};
  std::vector<Finding> findings;
  for (const auto rule : rules) {
    if (auto finding = rule(figures)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace tessera::report
