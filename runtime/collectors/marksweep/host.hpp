// What the collector needs from the library around it.
#pragma once

#include <optional>

#include "runtime/collectors/marksweep/world.hpp"
#include "runtime/events/events.hpp"

namespace tessera::runtime::marksweep {

/// The log knows a heap by its regions, so sizes are reported in these.
inline constexpr std::size_t logged_region_bytes = 64 * kib;

/// What the program has asked for. It can change any of it at any time.
struct Wishes {
  bool collects = true;
  bool collects_unasked = true;
  bool grows = true;  ///< Beyond what it must.
  bool scans_libraries = true;
  bool tracks_writes = true;
  bool releases_memory = true;
  std::size_t most_bytes = SIZE_MAX;
  std::size_t least_budget = 0;  ///< Bytes to allocate between collections.
  std::size_t fixed_budget = 0;
  std::size_t space_divisor = 3;
  std::size_t bytes_per_finalizer = 0;   ///< What one counts for towards a major collection.
  std::size_t most_young = SIZE_MAX;     ///< Collections in a row.
  std::size_t most_attempts = SIZE_MAX;  ///< To end a cycle within the pause goal.
  std::size_t workers = 0;               ///< Zero for one on each CPU.
  os::Duration pause = std::chrono::milliseconds(10);
};

/// In the order and with the numbers of libgc's GC_EventType.
enum class Step : int {
  start,
  mark_start,
  mark_end,
  reclaim_start,
  reclaim_end,
  end,
  stopping,
  stopped,
  resuming,
  resumed,
  thread_stopped,
  thread_resumed,
};

/// Each call comes with the heap's lock held, on the thread that collects.
class Host {
 public:
  [[nodiscard]] virtual Wishes wishes() const = 0;
  virtual Events& events() = 0;
  virtual Events::WorkObserver pause_observer() { return {}; }

  virtual void on(Step /*step*/) {}
  virtual void on(Step /*step*/, const Thread& /*thread*/) {}
  virtual void on_due(Word /*object*/) {}
  /// This process has turned out to be a child, in which no other thread is left.
  virtual void on_forked() {}

  // In a pause. These may call the collector's `push`, `push_stacks` and `shade`.
  /// Once in each.
  virtual void push_roots() {}
  virtual void call_procedure(Word object, Word descriptor) = 0;

 protected:
  ~Host() = default;
};

}  // namespace tessera::runtime::marksweep
