// These words are part of the log's format. Other tools know only the JDK's titles and causes.
#include "runtime/telemetry/dialects.hpp"

#include <algorithm>
#include <array>

namespace tessera::runtime {
namespace {

using Word = Dialect::Word;
using Row = Dialect::Pause;

constexpr std::array causes{
    Word{"large allocation", "G1 Humongous Allocation"},
    Word{"marking cycle", "G1 Periodic Collection"},
    Word{"allocation rate", "Allocation Rate"},
    Word{"allocation stall", "Allocation Stall"},
    Word{"warm-up", "Warmup"},

    Word{"idle", "Proactive"},
    Word{"explicit", "System.gc()"},
    Word{"memory pressure", "Memory Pressure"},
    Word{"native memory", "Native Memory"},
    Word{"types", "Metadata GC Threshold"},
    Word{"census", "Heap Inspection Initiated GC"},
    Word{"stress", "WhiteBox Initiated Full GC"},
};

constexpr std::array parallel_pauses{
    Row{"young", "Young", "ParallelCollectYoung", "Allocation Failure"},
    Row{"full", "Full", "ParallelCollectFull", "Ergonomics"},
};

constexpr std::array g1_pauses{
    Row{"young", "Young (Normal)", "G1CollectForAllocation", "G1 Evacuation Pause"},
    Row{"concurrent start", "Young (Concurrent Start)", "G1CollectForAllocation",
        "G1 Evacuation Pause"},
    Row{"mixed", "Young (Mixed)", "G1CollectForAllocation", "G1 Evacuation Pause"},
    Row{"remark", "Remark", "G1PauseRemark", ""},
    Row{"cleanup", "Cleanup", "G1PauseCleanup", ""},
    Row{"full", "Full", "G1CollectFull", "G1 Compaction Pause"},
};

constexpr std::array g1_phases{
    Word{"scan root regions", "Scan Root Regions"},
    Word{"mark", "Mark"},
    Word{"scrub and rebuild", "Rebuild Remembered Sets"},
    Word{"clear marks", "Cleanup for Next Mark"},
};

// ZGC from before it had generations, which is the only one that GCViewer reads.
constexpr std::array z_pauses{
    Row{"mark start", "Mark Start", "ZMarkStartYoungAndOld", ""},
    Row{"young mark start", "Mark Start", "ZMarkStartYoung", ""},
    Row{"young mark end", "Mark End", "ZMarkEndYoung", ""},
    Row{"old mark end", "Mark End", "ZMarkEndOld", ""},
    Row{"young relocate start", "Relocate Start", "ZRelocateStartYoung", ""},
    Row{"old relocate start", "Relocate Start", "ZRelocateStartOld", ""},
};

constexpr std::array z_phases{
    Word{"young mark", "Mark"},
    Word{"old mark", "Mark"},
    Word{"young select", "Select Relocation Set"},
    Word{"old select", "Select Relocation Set"},
    Word{"young relocate", "Relocate"},
    Word{"old relocate", "Relocate"},
};

/// By CollectorKind.
constexpr std::array dialects{
    Dialect{"Using G1", Dialect::Sizes::regions, g1_pauses, g1_phases},
    Dialect{"Using Parallel", Dialect::Sizes::generations, parallel_pauses, {}},
    Dialect{"Initializing The Z Garbage Collector", Dialect::Sizes::none, z_pauses, z_phases},
    Dialect{"Using Epsilon", Dialect::Sizes::none, {}, {}},
};

std::string_view translated(std::span<const Word> words, std::string_view name) {
  const auto found = std::ranges::find(words, name, &Word::ours);
  return found != words.end() ? found->theirs : name;
}

}  // namespace

std::optional<Dialect::Pause> Dialect::pause(std::string_view name) const {
  const auto found = std::ranges::find(pauses, name, &Pause::ours);
  return found != pauses.end() ? std::optional(*found) : std::nullopt;
}

std::string_view Dialect::cause(std::string_view name) { return translated(causes, name); }

std::string_view Dialect::concurrent_phase(std::string_view name) const {
  return translated(concurrent_phases, name);
}

const Dialect& dialect_of(CollectorKind collector) {
  return dialects[static_cast<std::size_t>(collector)];
}

}  // namespace tessera::runtime
