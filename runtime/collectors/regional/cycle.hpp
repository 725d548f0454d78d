#pragma once

#include <atomic>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/collectors/regional/marking.hpp"
#include "runtime/collectors/regional/policy.hpp"
#include "runtime/collectors/regional/rebuilder.hpp"
#include "runtime/trace/marking/termination.hpp"
#include "runtime/workers/background_thread.hpp"
#include "runtime/workers/breakpoint.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace tessera::runtime::regional {

/// What a cycle does next.
enum class Phase : std::uint8_t {
  idle,
  root_regions,
  marking,
  remark,
  rebuilding,
  cleanup,
  clearing,
  mixed
};

/// The concurrent cycle, and the thread that drives it.
class Cycle {
 public:
  /// The decisions that a cycle leaves to its collector. All but the last are made with the turn.
  class Owner {
   public:
    /// The first moment at which the pause of `phase` may start.
    [[nodiscard]] virtual os::Instant earliest_pause(Phase phase) const = 0;
    /// Marking has ended, and has freed `reclaimed` bytes. Of the regions' live bytes, `refilled`
    /// were put into free runs meanwhile. Start any remembered sets.
    virtual void on_marked(std::size_t reclaimed, std::size_t refilled) = 0;
    /// The remembered sets are complete. Drop those of regions that will not be evacuated.
    virtual void on_rebuilt() = 0;
    virtual void after_cycle_pause(const Pause& pause) = 0;
    virtual void collect_mixed(const Safepoints::Turn& turn) = 0;
    virtual void before_mixed_phase() = 0;

   protected:
    ~Owner() = default;
  };

  static constexpr std::string_view cause = "marking cycle";

  Cycle(Collector& collector, Owner& owner, FreeRuns& runs, std::size_t threads);
  ~Cycle() { stop(); }

  [[nodiscard]] Phase phase() const { return phase_; }
  /// Whether the cycle is running, and has yet to reach the point where it frees all it can.
  [[nodiscard]] bool is_racing() const { return phase_ != Phase::idle && phase_ != Phase::mixed; }

  // In a pause.
  void start(Pause& pause);
  /// Finishes what must be finished before young objects move.
  void before_evacuation(Pause& pause);
  void end_mixed_phase();
  /// Forgets the cycle, at any phase, and everything that it has recorded.
  void abort();

  // For a running mutator.
  void keep_alive(std::span<Word> overwritten) { marking_.keep_alive(overwritten); }
  /// Does the cycle's work while `go_on()`, and there is some to be had.
  void help(GoOn go_on);

  void stop();

  Breakpoint<Phase> breakpoint;

 private:
  bool step();
  void scan_root_regions();
  void mark();
  void remark(Pause& pause);
  void rebuild();
  void cleanup(Pause& pause);
  void clear_marks();
  void pause_for(Phase phase);

  template <class Job>
  bool work_concurrently(Phase phase, Job&& job);
  std::size_t free_dead_regions();
  void record(Recording recording);
  void enter(Phase next, std::string_view ended = {});

  Collector& collector_;
  const HeapParts& heap_;
  Space& space_;
  Owner& owner_;
  FreeRuns& runs_;
  OldMarking marking_;
  MarkTermination termination_;
  Rebuilder rebuilder_;
  SharedWork<RegionIndex> marked_regions_;

  /// This and the rest change only in a pause, with the turn, or in a member of the suspension.
  std::atomic<Phase> phase_{Phase::idle};
  os::Instant phase_start_;
  std::uint64_t id_ = 0;

  WorkerPool pool_;
  BackgroundThread thread_;
};

}  // namespace tessera::runtime::regional
