#include "tools/report/tessera_names.hpp"

#include <initializer_list>
#include <utility>

namespace tessera::report::tessera_names {
namespace {

using Words = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string_view translated(std::string_view logged, Words words) {
  for (const auto& [theirs, ours] : words) {
    if (theirs == logged) return ours;
  }
  return logged;
}

}  // namespace

std::string_view collector(Collector grammar) {
  if (grammar == Collector::g1) return "regional";
  if (grammar == Collector::parallel) return "parallel";
  return grammar == Collector::zgc ? "concurrent" : "unknown";
}

std::string_view pause(std::string_view title, std::string_view operation) {
  const std::string_view step =
      translated(operation, {{"ZMarkStartYoungAndOld", "mark start"},
                             {"ZMarkStartYoung", "young mark start"},
                             {"ZMarkEndYoung", "young mark end"},
                             {"ZMarkEndOld", "old mark end"},
                             {"ZRelocateStartYoung", "young relocate start"},
                             {"ZRelocateStartOld", "old relocate start"}});
  if (step != operation) return step;
  return translated(title, {{"Young", "young"},
                            {"Young (Normal)", "young"},
                            {"Young (Concurrent Start)", "concurrent start"},
                            {"Young (Mixed)", "mixed"},
                            {"Remark", "remark"},
                            {"Cleanup", "cleanup"},
                            {"Full", "full"},
                            {"Mark Start", "mark start"},
                            {"Mark End", "mark end"},
                            {"Relocate Start", "relocate start"}});
}

std::string_view cause(std::string_view logged) {
  return translated(logged, {{"G1 Evacuation Pause", "allocation"},
                             {"Allocation Failure", "allocation"},
                             {"G1 Compaction Pause", "allocation"},
                             {"Ergonomics", "allocation"},
                             {"G1 Humongous Allocation", "large allocation"},
                             {"G1 Periodic Collection", "marking cycle"},
                             {"Concurrent marking", "marking cycle"},
                             {"Allocation Rate", "allocation rate"},
                             {"Allocation Stall", "allocation stall"},
                             {"Warmup", "warm-up"},
                             {"Timer", "timer"},
                             {"Proactive", "idle"},
                             {"System.gc()", "explicit"},
                             {"Memory Pressure", "memory pressure"},
                             {"Native Memory", "native memory"},
                             {"Metadata GC Threshold", "types"},
                             {"Heap Inspection Initiated GC", "census"},
                             {"WhiteBox Initiated Full GC", "stress"}});
}

std::string_view concurrent_phase(std::string_view logged) {
  return translated(logged, {{"Scan Root Regions", "scan root regions"},
                             {"Mark", "mark"},
                             {"Rebuild Remembered Sets", "scrub and rebuild"},
                             {"Cleanup for Next Mark", "clear marks"},
                             {"Select Relocation Set", "select"},
                             {"Relocate", "relocate"}});
}

}  // namespace tessera::report::tessera_names
