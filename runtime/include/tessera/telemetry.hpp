#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::inline v1 {

/// How often a performance event happened.
struct Count {
  std::string event;
  std::optional<std::uint64_t> value;  ///< None if the machine could not count it.
  bool scaled = false;                 ///< Estimated, since it had no counter for some of the time.
};

/// What threads counted while they did one kind of work.
struct PhaseCounts {
  std::string_view phase;  ///< "mutator", or a part of the collector's work. Lasts for good.
  std::vector<Count> counts;
};

/// What threads have lost to the heap outside pauses, by cause. No moment counts twice.
struct Delays {
  std::chrono::nanoseconds pacing{};      ///< Asleep, so as not to outrun a collection.
  std::chrono::nanoseconds helping{};     ///< Made to do a collection's work.
  std::chrono::nanoseconds waiting{};     ///< For memory, or for cleanups to catch up.
  std::chrono::nanoseconds committing{};  ///< Having memory committed, mapped and zeroed.
  std::chrono::nanoseconds barriers{};    ///< In their slow paths. Estimated from samples.
  std::chrono::nanoseconds safepoints{};  ///< In handshakes, and on the way in and out of pauses.
};

/// Counts and times run from the start of the heap. Sizes are in bytes.
struct Statistics {
  std::uint64_t young_collections = 0;  ///< Includes the mixed ones.
  std::uint64_t mixed_collections = 0;  ///< Evacuated old regions too.
  std::uint64_t marking_cycles = 0;     ///< Concurrent markings that reached their end.
  std::uint64_t full_collections = 0;
  std::uint64_t pauses = 0;
  std::chrono::nanoseconds pause_total{};
  std::chrono::nanoseconds pause_max{};
  std::chrono::nanoseconds paced{};  ///< What threads lost outside pauses: the sum of `delays`.

  std::uint64_t allocated_bytes = 0;  ///< Counts an allocation buffer when it is handed out.
  std::uint64_t copied_bytes = 0;
  std::uint64_t promoted_bytes = 0;  ///< Became old in a young collection, by copying or in place.

  std::size_t live_bytes = 0;  ///< In the old generation, by its last marking or full collection.
  std::size_t used_bytes = 0;  ///< In regions that are not free.
  std::size_t committed_bytes = 0;
  std::size_t huge_page_bytes = 0;  ///< The part of `committed_bytes` that is in huge pages.
  std::size_t max_bytes = 0;
  std::size_t metadata_bytes = 0;  ///< This heap's side tables, and all heaps' other metadata.

  std::size_t remembered_bytes = 0;  ///< The part of that in card tables and remembered sets.
  std::size_t threads = 0;           ///< Attached now.
  std::size_t native_bytes = 0;      ///< Declared by NativeMemory.
  std::size_t pending_cleanups = 0;  ///< Finalizers, phantoms and destructors that are due.
  std::uint64_t dropped_events = 0;  ///< Lost because listeners fell too far behind.
  std::uint64_t dropped_lines = 0;   ///< Of the log and the trace, lost to a slow or full disk.

  std::vector<PhaseCounts> counters{};  ///< With the option `counters`. The mutators' come first.

  /// Held in place by stacks and Pins, when each generation was last collected.
  std::size_t pinned_objects = 0;
  std::size_t pinned_bytes = 0;

  Delays delays{};

  /// The part of `allocated_bytes` that was born old, in small objects, up to the last collection.
  std::uint64_t pretenured_bytes = 0;
};

/// The statistics in Prometheus's text format, with names that begin "tessera_".
std::string to_prometheus(const Statistics& statistics);

/// A row of a census.
struct TypeCount {
  std::string_view type;  ///< As the compiler spells it. Lasts as long as the program.
  std::size_t objects = 0;
  std::size_t bytes = 0;  ///< With headers.
};

/// Something that the collector did. Its strings last as long as the program.
struct Event {
  enum class Kind : std::uint8_t {
    pause,       ///< From the request to stop until every thread may run again.
    phase,       ///< A part of a pause. It comes before its pause.
    concurrent,  ///< A phase that ran beside the program.
  };

  Kind kind = Kind::pause;
  /// Of a pause: "young", "concurrent start", "remark", "cleanup", "mixed" or "full", or "census"
  /// or "trim" for one that collects nothing; under `concurrent`, a step such as "young mark end".
  /// Of a phase, for example, "mark".
  std::string_view name;
  /// "allocation", "large allocation", "marking cycle", "explicit", "native memory", "memory
  /// pressure", "idle", "types", "census" or "stress"; under `concurrent`, also "allocation stall"
  /// or the rule that started the cycle.
  std::string_view cause;
  /// Shared by a pause and its phases, and by the concurrent phases of a cycle that it starts.
  std::uint64_t id = 0;
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration{};

  // Set for pauses.
  std::chrono::nanoseconds time_to_stop{};
  std::size_t used_before = 0;
  std::size_t used_after = 0;
  std::size_t committed = 0;
};

}  // namespace tessera::inline v1
