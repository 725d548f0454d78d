// The throughput collector. Every collection is one pause, on all the workers that it merits.
//
// 1. When eden is full, a young collection evacuates it and the survivors, finding old-to-young
//    references by the card table. Regions expected to be mostly live stay in place.
// 2. If the padded average of promotion says that the old generation could not take another young
//    collection, a full collection runs instead, and compacts the whole heap.
// 3. Either way, eden is then given what room is left. But while a program is starting, and nearly
//    all that it makes survives, eden only doubles, and survivors are promoted at once.
//
// Unless the program's own code marks cards, the pause begins by finding them (card_finder.hpp).
#include "runtime/collectors/parallel/parallel_collector.hpp"

#include "runtime/collectors/parallel/flipping.hpp"

namespace tessera::runtime {

ParallelCollector::ParallelCollector(const HeapParts& heap)
    : PausingCollector(heap),
      space_(heap.space),
      evacuator_(heap),
      planner_(space_, static_cast<unsigned>(heap.options.tenuring)),
      capacity_(heap.options, space_.topology.homes().size()),
      card_finder_(space_, heap.options.barrier),
      eden_limit_(capacity_.initial_regions()) {
  size_generations(0);
}

double ParallelCollector::eden_spent() const {
  return young_eden_ == 0 ? 0 : 1 - real(heap_.allocator.budget()) / real(young_eden_);
}

void ParallelCollector::on_pause() {
  if (heap_.options.barrier == Barrier::code) return;
  const PhaseScope counted(heap_.events, "find cards");
  card_finder_.dirty_cards();
}

Word ParallelCollector::heal(MutatorThread& /*thread*/, Word* slot, Word value) {
  const bool flips = heap_.options.barrier == Barrier::scan_flipping;
  return flips ? parallel::heal_flipped(space_, slot, value) : 0;
}

void ParallelCollector::collect_in(Pause& pause, Effort effort, std::size_t wanted_regions) {
  const os::Instant start = os::Clock::now();
  const std::size_t used = space_.used_regions();
  allocated_since_full_ += used - std::min(used, used_after_collection_);
  const bool flips = heap_.options.barrier == Barrier::scan_flipping;
  if (effort == Effort::thorough || flips ||
      (effort == Effort::usual &&
       (old_asked_for_.exchange(false) || parallel::full_is_due(snapshot(0))))) {
    collect_full(pause, effort);
  } else {
    const bool failed = !collect_young(pause);
    // Survivors, or a large object, may need more room than a young collection can make.
    const parallel::Snapshot after = snapshot(0);
    if (effort == Effort::usual && (failed || after.used + wanted_regions > after.capacity)) {
      pause.verify();
      collect_full(pause, effort);
    }
  }
  if (flips) parallel::flip_old_colour(heap_);
  if (heap_.options.barrier == Barrier::kernel) {
    pause.phase("protect pages", [&] { card_finder_.forget_writes(); });
  }
  const os::Instant end = os::Clock::now();
  if (effort == Effort::usual) capacity_.learn(end - start, end - last_end_, old_after_full_);
  last_end_ = end;
  eden_limit_ = std::min(2 * eden_limit_, space_.geometry.frames);
  size_generations(wanted_regions);
}

/// Returns whether every survivor found room.
bool ParallelCollector::collect_young(Pause& pause) {
  pause.name_as("young");
  const parallel::Snapshot before = snapshot(0);
  constexpr std::size_t young_parts = 3;  // Of the room: eden, survivors and their next copies.
  const std::size_t survivor_regions =
      1 + (before.capacity - std::min(before.capacity, before.old)) / young_parts;
  YoungPlanner::Forecast forecast;
  find_pinned(pause, false);
  EvacuationPlan plan =
      planner_.plan(space_, heap_.pinning, space_.geometry.bytes_of(survivor_regions), forecast);
  plan.workers =
      heap_.gang.merited(rough_trace_time(forecast.traced_bytes() + cards_ * card_bytes));

  const EvacuationResult result = evacuator_.evacuate(pause, plan);
  planner_.learn(plan, result);
  const parallel::EdenSurvival eden(result);
  if (!eden.is_nearly_all()) eden_limit_ = space_.geometry.frames;
  const bool was_full = eden.used >= space_.geometry.bytes_of(eden_limit_) / 2;
  if (was_full && eden_limit_ < space_.geometry.frames) planner_.expect_long_lives();
  cards_ = result.cards;
  promotion_.add(static_cast<double>(snapshot(0).old - before.old));
  heap_.events.update([](Statistics& statistics) { ++statistics.young_collections; });
  return !result.failed;
}

void ParallelCollector::collect_full(Pause& pause, Effort effort) {
  const std::size_t capacity = effort == Effort::thorough ? 0 : snapshot(0).capacity;
  find_all_pinned(pause);
  compact_all(pause, space_.geometry.bytes_of(capacity));
  old_after_full_ = space_.used_regions();
  allocated_since_full_ = 0;
  // With no young collection to correct it, a high average would have every collection be full.
  promotion_.add(promotion_.mean() / 2);
}

parallel::Snapshot ParallelCollector::snapshot(std::size_t wanted_regions) const {
  const std::size_t young = heap_.options.young / heap_.options.region;
  const std::size_t capacity =
      std::max(capacity_.regions_for(old_after_full_ + wanted_regions, space_.service.limit(),
                                     space_.frames.limit()),
               young != 0 ? 2 * (old_after_full_ + young) : 0);
  return {.capacity = std::min(capacity, space_.frames.limit()),
          .used = space_.used_regions(),
          .old = space_.old_regions(),
          .old_after_full = old_after_full_,
          .allocated_since_full = allocated_since_full_,
          .padded_promotion = promotion_.padded()};
}

void ParallelCollector::size_generations(std::size_t wanted_regions) {
  const parallel::Snapshot heap = snapshot(wanted_regions);
  const double survivors = planner_.forecast_survivors(space_).copied_bytes;
  const auto reserve_for = [&](std::size_t eden) -> std::size_t {
    if (parallel::full_is_due(heap)) return 0;
    const YoungPlanner::Forecast forecast = planner_.forecast_eden(eden);
    return regions_to_copy(space_.geometry,
                           survivors + forecast.copied_bytes + forecast.excess_bytes);
  };
  const std::size_t room = heap.capacity - std::min(heap.capacity, heap.used);
  const std::size_t young = heap_.options.young / heap_.options.region;
  const std::size_t eden =
      young != 0 ? young : std::min(eden_limit_, largest_eden(room, reserve_for));
  // An explicit young collection may come even when a full one is due.
  copy_reserve_ = std::max<std::size_t>(reserve_for(eden), 2);
  used_after_collection_ = heap.used;
  young_eden_ = parallel::full_is_due(heap) ? 0 : eden;
  heap_.allocator.set_budget(eden);
  space_.service.expect(heap.used + eden + copy_reserve_);
}

}  // namespace tessera::runtime
