#include "runtime/collectors/pausing_collector.hpp"

#include "runtime/trace/compaction/compactor.hpp"

namespace tessera::runtime {

void PausingCollector::pause_unless_merged(MutatorThread& thread,
                                           const std::atomic<std::uint64_t>* merges_with, Need need,
                                           std::string_view cause, PauseWork work) {
  // No pause is under way while this thread runs, so any later count is of a later collection.
  const std::uint64_t seen = merges_with != nullptr ? merges_with->load() : 0;
  const std::uint64_t standstills = standstill.begun();
  const DelayScope delay(thread.delays, &Delays::safepoints);
  Safepoints::Turn turn;  // Outlives the safe scope, so this thread runs before the next pause.
  const SafeScope safe(heap_.safepoints, thread);
  turn = heap_.safepoints.take_turn();
  if (need == Need::room && standstill.is_on() && standstill.begun() != standstills) return;
  standstill.pass(turn);
  if (merges_with != nullptr && *merges_with != seen) return;
  {
    const DelayScope committing(thread.delays, &Delays::committing);
    commit_reserve();
  }
  Pause::run(*this, turn, cause, work);
  if (thread.stack) ThreadStack::wipe_dead_frames();
}

void PausingCollector::commit_reserve() {
  heap_.space.service.hold();  // Or it might give the reserve back as fast as it is committed.
  heap_.space.frames.prepare(copy_reserve());
}

void PausingCollector::run(Pause& pause, Effort effort, std::size_t wanted_regions) {
  ++collections_;
  if (effort == Effort::thorough) ++thorough_collections_;
  heap_.allocator.close_eden();
  heap_.space.holes(Generation::young).clear();
  const std::uint64_t full_before = heap_.events.totals().full_collections;
  collect_in(pause, effort, wanted_regions);
  if (heap_.events.totals().full_collections == full_before)
    young_seconds_.add(os::seconds(pause.elapsed()));
}

void PausingCollector::collect_early(MutatorThread& thread, os::Duration time) {
  constexpr double nearly_due = 0.75;  // Of eden, so there are at most a third more pauses.
  if (eden_spent() >= nearly_due && young_seconds_.padded() <= os::seconds(time) &&
      !standstill.is_on())
    collect(thread, Effort::usual, "allocation");
}

bool PausingCollector::make_room(MutatorThread& thread, std::size_t regions,
                                 os::FunctionRef<bool()> take, Merging merging) {
  bool has_room = true;
  const auto collect = [&](Pause& pause) {
    run(pause, Effort::usual, regions);
    if (take()) return;
    pause.verify();
    run(pause, Effort::thorough, regions);
    has_room = take();
  };
  const bool merges = merging == Merging::allowed;
  pause_unless_merged(thread, merges ? &collections_ : nullptr,
                      merges ? Need::room : Need::collection, "allocation", collect);
  return has_room;
}

void PausingCollector::collect(MutatorThread& thread, Effort effort, std::string_view cause) {
  pause_unless_merged(thread, effort == Effort::thorough ? &thorough_collections_ : &collections_,
                      effort == Effort::usual ? Need::room : Need::collection, cause,
                      [&](Pause& pause) { run(pause, effort); });
}

void PausingCollector::start_collection(MutatorThread& thread, Generation generation,
                                        std::string_view cause) {
  if (generation == Generation::old) ask_for_old_collection();
  collect(thread, Effort::usual, cause);
}

void PausingCollector::collect(const Safepoints::Turn& turn, std::string_view cause) {
  commit_reserve();
  Pause::run(*this, turn, cause, [&](Pause& pause) { run(pause, Effort::usual); });
}

os::Duration PausingCollector::find_pinned(Pause& pause, bool old_too, Pinning::Carry carry) {
  const auto find = [&] {
    heap_.pinning.find(Generation::young, carry);
    if (old_too) heap_.pinning.find(Generation::old, carry);
  };
  if (heap_.pinning.scans_stacks()) return pause.phase("find pinned objects", find);
  const os::Duration before = pause.elapsed();
  find();  // Pins alone are not worth a phase in the log.
  return pause.elapsed() - before;
}

void PausingCollector::compact_all(Pause& pause, std::size_t capacity_bytes) {
  // Without a load barrier at work, an object that is pinned could not keep its colour.
  const bool flips = heap_.options.verify == Verify::stress && !heap_.pinning.scans_stacks();
  const CompactionResult result = compact_heap(heap_, pause, {capacity_bytes, flips});
  heap_.events.update([&](Statistics& statistics) {
    ++statistics.full_collections;
    statistics.copied_bytes += result.moved_bytes;
    statistics.live_bytes = result.live_bytes;
  });
  heap_.events.on_live_set(result.live_bytes);
}

void PausingCollector::stress(MutatorThread& thread) {
  // The young collection exposes a missing barrier; the full one moves or recolours everything.
  pause_unless_merged(thread, &thorough_collections_, Need::collection, "stress",
                      [&](Pause& pause) {
                        run(pause, Effort::young);
                        pause.verify();
                        run(pause, Effort::thorough);
                      });
}

}  // namespace tessera::runtime
