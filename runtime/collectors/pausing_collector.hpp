#pragma once

#include <atomic>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/policy/survival.hpp"

namespace tessera::runtime {

/// A collector that moves objects only in pauses. The thread that asks for one does the work, so a
/// short pause wakes nobody. Requests queue for the turn, and one is dropped if a collection that
/// satisfies it began after it was made.
class PausingCollector : public Collector {
 public:
  using Collector::Collector;

  bool make_room(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take,
                 Merging merging) final;
  void collect(MutatorThread& thread, Effort effort, std::string_view cause) final;
  void start_collection(MutatorThread& thread, Generation generation, std::string_view cause) final;
  void stress(MutatorThread& thread) final;
  void collect_early(MutatorThread& thread, os::Duration time) final;

  /// Has the next usual collection take in the old generation, or start marking it.
  void ask_for_old_collection() { old_asked_for_ = true; }
  /// A usual collection, for a collector's own thread.
  void collect(const Safepoints::Turn& turn, std::string_view cause);

 protected:
  /// How many free regions the next collection expects to copy into. They are committed before
  /// the pause. Called with the turn.
  [[nodiscard]] virtual std::size_t copy_reserve() const = 0;
  /// The share of eden that has been used, or zero if the next pause will be no young one. For
  /// running threads.
  [[nodiscard]] virtual double eden_spent() const = 0;
  /// Collects, and sets the allocator's budget until the next collection. An allocation is waiting
  /// for `wanted_regions`.
  virtual void collect_in(Pause& pause, Effort effort, std::size_t wanted_regions) = 0;

  /// Of the young generation, and perhaps the old. Returns how long that took.
  os::Duration find_pinned(Pause& pause, bool old_too, Pinning::Carry carry = {});
  /// Before `compact_all`, while any marks still say which objects are dead.
  void find_all_pinned(Pause& pause) { find_pinned(pause, true, {.cemented = false}); }
  /// The full collection. See CompactionGoal for `capacity_bytes`.
  void compact_all(Pause& pause, std::size_t capacity_bytes);

  std::atomic<bool> old_asked_for_{false};

 private:
  using PauseWork = os::FunctionRef<void(Pause&)>;
  /// A request for room is also dropped if a standstill has begun since, which has made some.
  enum class Need : bool { collection, room };

  void pause_unless_merged(MutatorThread& thread, const std::atomic<std::uint64_t>* merges_with,
                           Need need, std::string_view cause, PauseWork work);
  void commit_reserve();
  void run(Pause& pause, Effort effort, std::size_t wanted_regions = 0);

  std::atomic<std::uint64_t> collections_{0};
  std::atomic<std::uint64_t> thorough_collections_{0};
  Average young_seconds_{os::seconds(heap_.options.pause)};  ///< Changed only in a pause.
};

}  // namespace tessera::runtime
