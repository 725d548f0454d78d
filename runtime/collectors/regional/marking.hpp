#pragma once

#include <span>

#include "runtime/collectors/collector.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/trace/marking/mark_packets.hpp"
#include "runtime/trace/references/processor.hpp"

namespace tessera::runtime {

/// Marks the old objects that were reachable at one pause, the snapshot, while the program runs.
/// Whatever is young, or becomes old later, counts as live. Any thread that keeps pauses away, as a
/// running mutator or a member of the suspension does, may work on it for as long as it likes.
class OldMarking {
 public:
  OldMarking(const HeapParts& heap, std::size_t most_threads);

  /// Takes the snapshot, in a pause that has left eden empty.
  void start();

  /// The survivors of that pause are roots. They must be scanned before they next move.
  void scan_root_regions(GoOn go_on, WhenIdle when_idle);
  [[nodiscard]] bool has_scanned_root_regions() const { return root_regions_.is_finished(); }

  /// Takes what the snapshot barrier has saved.
  void keep_alive(std::span<Word> overwritten) { packets_.add_unmarked(overwritten, snapshot()); }

  /// A thread that does not wait is also turned away if too many are marking already.
  void mark(GoOn go_on, WhenIdle when_idle);
  /// Marking is complete when this holds and no thread has an unreported reference.
  [[nodiscard]] bool has_run_dry() const {
    return packets_.has_run_dry() && !references_.has_work();
  }

  // In a pause.
  /// When it has run dry: returns whether weak references give it more to do.
  bool find_more() { return references_.advance(); }
  /// Sets `live` for every old region.
  void finish();
  /// Drops the work that is left. The marks stay.
  void abandon();

 private:
  [[nodiscard]] BelowMarkTop snapshot() const { return {space_, Generation::old}; }
  void with_tracer(os::FunctionRef<void(const Tracer&)> work);

  const HeapParts heap_;
  Space& space_;
  ReferenceProcessor& references_;
  SharedWork<Interval> root_regions_;
  MarkPackets packets_;
};

}  // namespace tessera::runtime
