#pragma once

#include <cstdint>
#include <span>

#include "os/metadata.hpp"
#include "runtime/collectors/standstill.hpp"
#include "runtime/memory/region.hpp"
#include "runtime/threads/allocation/allocator.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/trace/verify/verifier.hpp"
#include "runtime/workers/shared_work.hpp"
#include "runtime/workers/suspension.hpp"

namespace tessera::runtime {

class Pause;
class Pretenurer;

/// The parts that every collector works on.
struct HeapParts : TracedHeap {
  const Options& options;
  Events& events;
  Suspension& suspension;
  Allocator& allocator;
  bool (*is_in_any_heap)(Word value);  ///< For the verifier.

  [[nodiscard]] Usage usage() const {
    return {space.less_trimmed(space.frames.used()), space.committed_bytes(),
            allocator.allocated_bytes()};
  }
};

/// How hard a collection tries.
enum class Effort : std::uint8_t {
  usual,     ///< Whatever the collector's policy thinks is due.
  young,     ///< The young generation, and never the whole heap.
  thorough,  ///< Frees everything that can be freed.
};

/// Of a collection whose aim is to give memory back, and which has time to spare.
inline constexpr std::string_view idle_cause = "idle";

/// Of one whose aim is to unload types.
inline constexpr std::string_view types_cause = "types";

/// Whether a request is dropped when another thread's collection begins while it waits.
enum class Merging : bool { allowed, never };

/// A policy, and a sequence of phases over the shared parts. The calls that take a thread are made
/// by that thread, while it is running.
class Collector : public os::Metadata {
 public:
  explicit Collector(const HeapParts& heap) : heap_(heap) {}
  virtual ~Collector() = default;

  [[nodiscard]] const HeapParts& parts() const { return heap_; }

  /// Collects, as hard as it takes for `take` to succeed, which wants `regions`. Returns false if
  /// memory has run out. A request that is merged returns true without calling it.
  virtual bool make_room(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take,
                         Merging merging) = 0;
  /// Returns after a collection that began after the call.
  virtual void collect(MutatorThread& thread, Effort effort, std::string_view cause) = 0;
  /// Has a collection of `generation` begin, in the way that disturbs the program least.
  virtual void start_collection(MutatorThread& thread, Generation generation,
                                std::string_view cause) = 0;
  /// Whether such a collection has yet to end.
  [[nodiscard]] virtual bool is_collecting(Generation /*generation*/) const { return false; }
  /// Has a survey of types begin. A thorough one has ended when this returns.
  virtual void survey_types(MutatorThread& thread, Effort effort) {
    if (effort == Effort::thorough) return collect(thread, effort, types_cause);
    start_collection(thread, Generation::old, types_cause);
  }
  /// For verify=stress: moves or recolours every object.
  virtual void stress(MutatorThread& thread) { collect(thread, Effort::thorough, "stress"); }
  /// Calls `look` in a pause that collects nothing.
  virtual void observe(MutatorThread& thread, std::string_view cause,
                       os::FunctionRef<void(Pause&)> look);
  /// Has such a pause give back the memory that regions do not use, if that may free a frame.
  bool trim(MutatorThread& thread);
  /// For a thread that is safe. Calls `walk` when the collector moves and frees objects only in
  /// pauses, or not at all, and is ready to go without one for a while.
  virtual void stand_still(os::FunctionRef<void()> walk) { walk(); }
  /// In the pause that begins a standstill: how much the program should allocate during it.
  [[nodiscard]] virtual std::size_t standstill_allowance() const;

  /// Called before a thread takes between `least` and `wanted` bytes of `kind`. May collect, or
  /// delay the thread. Returns how much it may take.
  virtual std::size_t admit(MutatorThread& /*thread*/, RegionKind /*kind*/, std::size_t /*least*/,
                            std::size_t wanted) {
    return wanted;
  }
  /// The thread has made a large object that holds references, and has reached no safepoint since.
  virtual void on_born_old(RegionIndex /*head*/) {}
  /// The thread has made so many more stores that the barrier tested for a tracked region. It must
  /// reach no safepoint.
  virtual void on_tracked_stores(std::size_t /*count*/) {}
  /// The load barrier's slow path. Returns zero for a reference that the program should not hold.
  virtual Word heal(MutatorThread& /*thread*/, Word* /*slot*/, Word /*value*/) { return 0; }
  /// Takes what the snapshot barrier has saved, not all of which need be references. It may change
  /// the span's contents.
  virtual void keep_alive(std::span<Word> /*overwritten*/) {}
  /// Does the collector's work while `go_on()`, and there is some to be had.
  virtual void help(MutatorThread& /*thread*/, GoOn /*go_on*/) {}
  /// For a thread that has `time` to spare: makes a pause that is nearly due, if it should fit.
  virtual void collect_early(MutatorThread& /*thread*/, os::Duration /*time*/) {}
  /// Null unless small objects may be born old.
  [[nodiscard]] virtual Pretenurer* pretenurer() { return nullptr; }
  /// Null unless objects move between pauses.
  [[nodiscard]] virtual const MovingHeap* moving_heap() const { return nullptr; }
  /// Called when the world has stopped, before anything looks at the heap.
  virtual void on_pause() {}
  /// Ends the collector's threads.
  virtual void stop() {}

  Standstill standstill{*this};

 protected:
  const HeapParts heap_;
};

}  // namespace tessera::runtime
