#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "os/metadata.hpp"
#include "runtime/heap/region.hpp"
#include "runtime/safepoints/mutator_thread.hpp"
#include "runtime/safepoints/pause.hpp"
#include "runtime/verify/verifier.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime {

/// How hard a collection tries.
enum class Effort : std::uint8_t {
  usual,     ///< Whatever the collector's policy thinks is due.
  young,     ///< The young generation, and never the whole heap.
  thorough,  ///< Frees everything that can be freed.
};

/// The side of a collector that moves objects beside the program, and so has no pause in which a
/// whole collection happens.
class Background : public MovingHeap {
 public:
  /// Collects, as hard as it takes for `take` to succeed. Returns false if memory has run out.
  virtual bool stall(MutatorThread& thread, os::FunctionRef<bool()> take) = 0;
  /// Returns after a collection that began after the call.
  virtual void await_collection(MutatorThread& thread, Effort effort, std::string_view cause) = 0;
  /// Has a collection of `generation` begin soon.
  virtual void start_collection(Generation generation, std::string_view cause) = 0;
  /// For a thread that is safe: has `pause` called where the collector's own pauses are made.
  virtual void between_steps(os::FunctionRef<void()> pause) = 0;

 protected:
  ~Background() = default;
};

/// A policy, and a sequence of phases over the shared parts.
class Collector : public os::Metadata {
 public:
  virtual ~Collector() = default;

  [[nodiscard]] virtual bool collects() const { return true; }

  /// How many free regions the next collection expects to copy into. They are committed before
  /// the pause. Called with the turn.
  [[nodiscard]] virtual std::size_t copy_reserve() const = 0;

  /// Collects, and sets the allocator's budget until the next collection. An allocation is waiting
  /// for `wanted_regions`.
  virtual void collect(Pause& pause, Effort effort, std::size_t wanted_regions) = 0;

  /// Has the next usual collection take in the old generation, or start marking it.
  virtual void ask_for_old_collection() {}

  // For collectors that work beside the program.

  /// Called by a running thread before it takes between `least` and `wanted` bytes of `kind`. May
  /// collect, or delay the thread. Returns how much it may take.
  virtual std::size_t admit(MutatorThread& /*thread*/, RegionKind /*kind*/, std::size_t /*least*/,
                            std::size_t wanted) {
    return wanted;
  }
  /// The load barrier's slow path. Returns zero for a reference that the program should not hold.
  virtual Word heal(MutatorThread& /*thread*/, Word* /*slot*/, Word /*value*/) { return 0; }
  /// Takes references that the snapshot barrier has saved, and may change the span's contents.
  virtual void keep_alive(std::span<Word> /*overwritten*/) {}
  /// Does the collector's work on a running thread while `go_on()`, and there is some to be had.
  virtual void help(MutatorThread& /*thread*/, GoOn /*go_on*/) {}
  /// If there is one, it is asked in place of `collect`.
  virtual Background* background() { return nullptr; }
  /// Whether a thorough collection is one pause, which leaves only live objects.
  bool compacts_in_pause() { return collects() && background() == nullptr; }
  /// Called when the world has stopped, before anything looks at the heap.
  virtual void on_pause() {}
  /// Ends the collector's threads.
  virtual void stop() {}
};

/// Makes the collector that the runtime's options name.
std::unique_ptr<Collector> make_collector(Runtime& runtime);

}  // namespace tessera::runtime
