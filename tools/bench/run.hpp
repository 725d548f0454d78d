#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <tessera/tessera.hpp>

#include "bench/harness/measure.hpp"

namespace tessera::bench {

struct Pauses {
  std::uint64_t count;
  Milliseconds total;
  Milliseconds p99;
  Milliseconds max;
};

/// All but the peak are of the timed part alone.
struct HeapRun {
  Options options;
  Measurement measurement;
  /// Empty if the heap dropped events.
  std::optional<Pauses> pauses;
  /// The rest of the process's CPU time is the collector's. Empty if the heap dropped events.
  std::optional<Seconds> mutator_cpu;
  std::uint64_t allocated_bytes;
  std::uint64_t full_collections;
  std::uint64_t marking_cycles;
  Milliseconds paced;
  /// The most that card tables and remembered sets held at any event.
  std::size_t peak_remembered_bytes;
  /// Empty if the kernel would not forget an earlier peak.
  std::optional<std::size_t> peak_rss_bytes;
};

/// How a workload uses the heap. Only `trees` has a port to each.
enum class Api : std::uint8_t { cpp, c, compiled };

struct Hooks {
  /// Called on each copy's thread, which runs the copy by calling `run`.
  std::function<void(Heap&, const std::function<void()>& run)> around_copy =
      [](Heap& /*heap*/, const std::function<void()>& run) { run(); };
  /// These two are called outside the timed part, while every copy is alive and blocked.
  std::function<void(Heap&)> before = [](Heap& /*heap*/) {};
  std::function<void(Heap&)> after = [](Heap& /*heap*/) {};
};

/// Runs the plan in a heap of its own.
HeapRun run_in_heap(const Plan& plan, const Options& options, Api api = Api::cpp,
                    const Hooks& hooks = {});

/// What one copy of the plan's workload keeps alive, headers included, by a census.
std::size_t live_set_bytes(Plan plan);

}  // namespace tessera::bench
