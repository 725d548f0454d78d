#pragma once

#include <atomic>

#include "runtime/threads/safepoints/safepoints.hpp"
#include "runtime/workers/breakpoint.hpp"

namespace tessera::runtime {

class Collector;
class FrozenHeap;
class HeapWalk;

/// Of the pauses that a census or a snapshot takes.
inline constexpr std::string_view walk_cause = "census";

/// Keeps objects where they are while one thread walks the heap beside the program, for a census or
/// a snapshot. docs/architecture.md describes it.
///
/// Invariant `no-pause-in-a-standstill`: from the pause that begins a walk to its end there is no
/// other. So whoever takes the turn in order to pause calls `pass` first.
class Standstill {
 public:
  enum class Point : std::uint8_t { begun, traced };

  explicit Standstill(Collector& collector) : collector_(collector) {}

  /// For a thread that is safe. Begins and traces `walk`, and calls `look` while the heap is still
  /// frozen. That may be on another thread or in a pause, so it must not use the host's allocator.
  /// Throws what they throw.
  void run(HeapWalk& walk, os::FunctionRef<void()> look);

  /// Once false, it stays so for as long as the caller runs or has the turn.
  [[nodiscard]] bool is_on() const { return frozen_ != nullptr; }
  [[nodiscard]] std::uint64_t begun() const { return begun_; }
  /// Gives up `turn` until there is no standstill.
  void pass(Safepoints::Turn& turn);

  // For a running thread.
  /// The store barrier's part.
  void before_store(Address slot) noexcept {
    if (is_on()) [[unlikely]]
      log_store(slot);
  }
  /// As Collector::admit. It spreads what may be allocated over the whole of the walk.
  std::size_t admit(MutatorThread& thread, std::size_t least, std::size_t wanted);

  /// Says that code with no snapshot barrier is about to run, so that each walk from now on takes
  /// one pause. It waits for a walk that is under way.
  void do_without_barrier();

  /// For tests. It holds only a walk that runs beside the program.
  Breakpoint<Point> breakpoint;

 private:
  void walk_alone(HeapWalk& walk, os::FunctionRef<void()> look);
  void begin(HeapWalk& walk);
  void end();
  void log_store(Address slot) noexcept;

  Collector& collector_;
  /// Held for the whole of a walk. It is fair, so walks in a row cannot starve a collection.
  os::FairLock queue_;
  std::atomic<FrozenHeap*> frozen_{nullptr};
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<bool> lacks_barrier_{false};
  std::atomic<bool> counts_on_barrier_{false};
  std::ptrdiff_t lent_regions_ = 0;  ///< Added to the allocator's budget.
  std::atomic<std::size_t> allowance_{0};
  std::atomic<std::size_t> taken_{0};
  std::atomic<double> progress_{0};
};

}  // namespace tessera::runtime
