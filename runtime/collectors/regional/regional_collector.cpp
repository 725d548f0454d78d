// The garbage-first collector, which keeps a pause goal. docs/regional.md describes it.
//
// 1. Threads allocate until the gauge predicts that a pause would take its share of the goal.
// 2. That pause evacuates the young generation. In the mixed phase it also takes the best old
//    candidates that should fit, and then more for as long as time is really left.
// 3. If the old generation has reached its threshold, the pause starts a cycle (cycle.cpp), and
//    until that frees memory the pacer keeps allocation from outrunning it. Most of what it frees
//    becomes free runs, which later pauses promote into.
// 4. If memory runs out all the same, a full collection aborts the cycle and compacts the heap.
#include "runtime/collectors/regional/regional_collector.hpp"

namespace tessera::runtime {

using namespace regional;

namespace {

constexpr std::string_view large_allocation = "large allocation";
/// A thread that has added this many since its last buffer gets one of at most so many bytes, whose
/// entries a pause can sweep in about a tenth of a millisecond.
constexpr std::size_t many_weak_entries = 256;
constexpr std::size_t buffer_with_weak_entries = 64 * kib;
constexpr int slices_per_goal = 20;  ///< So that pacing is never felt as a pause is.
constexpr os::Duration longest_slice = std::chrono::microseconds(500);  ///< Whatever the goal.
constexpr double promised_share = 0.8;      ///< Of the time left, since forecasts err.
constexpr double young_copy_margin = 1.5;   ///< Young copies get their room before old ones.
constexpr double survivor_parts = 3;        ///< Survivors take one, of a pause and of the room.
constexpr double large_cards_share = 0.25;  ///< Of the target, beyond which ageing costs too much.
constexpr double filled_share = 0.9;        ///< Of a region that is copied into.
constexpr double tolerated_share = 1.0 / 32;  ///< Of the room: garbage not worth a mixed phase.
constexpr double fitting_share = 0.5;   ///< Of the free runs: those that new objects will fit.
constexpr std::size_t roomy_parts = 4;  ///< With one of the heap free, copying is safe.
constexpr std::size_t most_reserve_parts = 10;   ///< One of the capacity is ample against failure.
constexpr std::size_t paced_reserve_parts = 24;  ///< One of the heap is left for pauses to copy to.
constexpr std::size_t few_regions = 4;           ///< The least that a collection can work in.

std::size_t concurrent_threads(std::size_t workers) {
  return workers <= 4 ? divide_up(workers, 2) : std::max<std::size_t>(2, workers / 4);
}

std::size_t newly_aged_large_bytes(const Space& space) {
  std::size_t bytes = 0;
  space.for_each_region([&](RegionIndex at, const Region& region) {
    if (region.kind == RegionKind::large_young && region.age == 1)
      bytes += space.extent_of(at).bytes();
  });
  return bytes;
}

void promote_all(EvacuationPlan& plan, const Pinning& pinning) {
  plan.tenuring_threshold = 0;
  for (PlannedRegion& planned : plan.regions) {
    if (planned.fate == Fate::kept_young && !pinning.keeps_young(planned.region))
      planned.fate = Fate::kept_old;
  }
}

/// Replaces the forecast amounts in `work` by the real ones.
Work measured(Work work, const EvacuationResult& result) {
  work.roots = real(result.roots);
  work.weak_entries = real(result.weak_entries);
  work.cards = real(result.cards);
  work.slots = real(result.slots);
  work.young_bytes_copied = work.young_bytes_kept = work.old_bytes_copied = 0;
  for (const auto& region : result.regions) {
    if (region.kind == RegionKind::large_young) continue;
    (region.kind == RegionKind::old ? work.old_bytes_copied
     : region.fate == Fate::copied  ? work.young_bytes_copied
                                    : work.young_bytes_kept) += real(region.live);
  }
  return work;
}

}  // namespace

RegionalCollector::RegionalCollector(const HeapParts& heap)
    : PausingCollector(heap),
      space_(heap.space),
      evacuator_(heap),
      planner_(space_, static_cast<unsigned>(heap.options.tenuring)),
      spacing_(heap.options.pause),
      runs_(space_),
      pretenurer_(*this, runs_),
      old_(heap.options, space_, runs_),
      watch_(heap_),
      candidates_(space_, heap.remembered, predictor_, heap.events),
      refinement_(heap, pretenurer_, divide_up(heap.options.workers, 2)),
      gauge_(space_, heap.remembered, refinement_),
      cycle_(*this, *this, runs_, concurrent_threads(heap.options.workers)),
      pacer_(*this, std::min<os::Duration>(heap.options.pause / slices_per_goal, longest_slice)) {
  size_eden(0);
}

void RegionalCollector::on_pause() {
  refinement_.interrupt();
  pretenurer_.settle();
  if (!space_.lists_slots) return;
  RememberedSets::Writer writer(heap_.remembered);
  for (MutatorThread* thread : heap_.safepoints.threads()) {
    for (const Word slot : thread->young_slots.take()) writer.add_young(Address(slot));
  }
}

void RegionalCollector::stop() {
  cycle_.stop();
  refinement_.stop();
}

/// Empties eden first, so that the program has the whole of one to last it through the walk.
void RegionalCollector::stand_still(os::FunctionRef<void()> walk) {
  {
    Safepoints::Turn turn = heap_.safepoints.take_turn();
    standstill.pass(turn);
    collect(turn, walk_cause);
  }
  walk();
}

/// No more than the pause after the standstill can collect within the goal.
std::size_t RegionalCollector::standstill_allowance() const {
  return std::min(Collector::standstill_allowance(), space_.geometry.bytes_of(eden_regions_));
}

std::size_t RegionalCollector::admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                                     std::size_t wanted) {
  if (kind == RegionKind::eden || kind == RegionKind::old) {
    const bool is_young = kind == RegionKind::eden;
    gauge_.on_weak_entries(thread.weak_entries_added);
    // Each object may come with an entry, so the gauge must be asked sooner.
    if (std::exchange(thread.weak_entries_added, 0) > many_weak_entries)
      wanted = std::max(least, std::min(wanted, buffer_with_weak_entries));
    wanted = pace(thread, least, wanted, is_young ? promoted_share_ : 1);
    if (heap_.options.young == 0 && gauge_.is_spent() && !standstill.is_on())
      collect(thread, Effort::usual, "allocation");
    is_young ? gauge_.on_allocation(wanted) : gauge_.on_pretenured(wanted);
    return wanted;
  }
  const bool old = kind == RegionKind::large_old;
  if (cycle_.phase() == Phase::idle && !standstill.is_on() &&
      real(large_young_bytes_ + large_old_bytes_ + wanted) > large_bytes_until_marking_) {
    wanted_old_bytes_ = old ? wanted : 0;
    collect(thread, Effort::usual, large_allocation);
  }
  pace(thread, wanted, wanted, old ? 1 : 0);
  if (old) watch_.prepare(thread);
  (old ? large_old_bytes_ : large_young_bytes_) += wanted;
  return wanted;
}

void RegionalCollector::on_tracked_stores(std::size_t count) {
  // A sweep gives every thread new masks. The later phases of a cycle may need these ones.
  if (!watch_.charge(count) && cycle_.phase() < Phase::rebuilding) refinement_.request(1, 0);
}

/// `share` of what the thread takes is expected to become old.
std::size_t RegionalCollector::pace(MutatorThread& thread, std::size_t least, std::size_t wanted,
                                    double share) {
  if (!cycle_.is_racing()) return wanted;
  const double left = seconds_left(cycle_seconds_, os::seconds(os::Clock::now() - cycle_start_));
  const Pacer::Pace pace{share * runtime::pace(headroom_, left), headroom_ >= share * real(least)};
  wanted = pacer_.admit(thread, least, wanted, pace, [&] { return cycle_.is_racing(); });
  headroom_ -= share * real(wanted);
  return wanted;
}

void RegionalCollector::collect_in(Pause& pause, Effort effort, std::size_t wanted_regions) {
  const double eden = real(gauge_.bytes());
  if (effort == Effort::thorough) {
    collect_full(pause);
  } else {
    if (!evacuate(pause)) consider_marking(pause);
  }
  if (effort == Effort::usual)
    old_.on_time_spent(pause.elapsed(), os::Clock::now() - last_pause_end_, eden);
  size_eden(wanted_regions);
  account_for(pause);
}

/// Returns whether it took any old region.
bool RegionalCollector::evacuate(Pause& pause) {
  cycle_.before_evacuation(pause);
  const bool takes_old = cycle_.phase() == Phase::mixed;
  os::Vector<RegionIndex> watched = watch_.watched();
  // The cycle's own work may be using them, or deciding about weak references to them.
  const bool judges_watched = !watched.empty() && !cycle_.is_racing();
  const os::Duration finding = find_pinned(pause, takes_old || judges_watched);
  if (cycle_.phase() == Phase::idle && heap_.remembered.has_many_epochs())
    heap_.remembered.restart_epochs();
  if (const std::size_t old = pretenurer_.bytes(); old != 0)
    planner_.expect_pretenured(real(old) / real(old + gauge_.bytes()));
  Work work = fixed_work();
  EvacuationPlan plan = plan_young(work);
  plan.free_runs = runs_to_fill();
  plan.watched = std::move(watched);
  plan.judges_watched = judges_watched;
  plan.samples = pretenurer_.samples();
  // Marking counts young objects as live, and dead old ones keep young ones alive in turn.
  if (pause.cause() == idle_cause) promote_all(plan, heap_.pinning);
  if (takes_old) {
    // Only part of the time that should be left is promised; the rest goes to optional regions.
    const double left = target() - predictor_.predict(work);
    const bool must = put_off_candidates_ || left > target() / 3;
    candidates_.take(
        {promised_share * left, free_bytes() - young_copy_margin * work.young_bytes_copied, must},
        plan, work);
    put_off_candidates_ = work.old_bytes_copied == 0;
    plan.may_continue = !candidates_.empty();
  }
  plan.workers = workers_for(work);
  const os::Duration before = pause.elapsed() - finding;
  const EvacuationResult result = evacuator_.evacuate(pause, plan);
  predictor_.judge(predictor_.predict(work), os::seconds(pause.elapsed()), goal());
  predictor_.learn(measured(work, result), os::seconds(pause.elapsed() - before));
  planner_.learn(plan, result);
  roots_ = result.roots;
  weak_entries_ = result.weak_entries_left;
  cards_per_survivor_byte_.add(real(result.cards_left),
                               real(std::reduce(result.ages.begin(), result.ages.end())));

  const os::Duration since = os::Clock::now() - std::exchange(last_evacuation_, os::Clock::now());
  const double seconds = pacer_.unpaced_seconds(since, lost_before_);
  const std::size_t born_old = large_old_bytes_.exchange(0);
  const std::size_t pretenured = pretenurer_.learn(pause, planner_.survivors_live_on());
  old_.on_evacuated(real(gauge_.bytes() + large_young_bytes_.exchange(0)),
                    real(result.promoted_bytes + newly_aged_large_bytes(space_)),
                    real(pretenured + born_old - std::min(born_old, result.large_bytes_freed)),
                    seconds);
  watch_.age();
  gauge_.on_evacuated(result, seconds);
  if (std::exchange(space_.lists_slots, gauge_.lists_slots()) != gauge_.lists_slots())
    heap_.safepoints.set_masks(space_.barrier_masks());

  bool mixed = work.old_bytes_copied > 0;
  if (takes_old) {
    if (!result.failed) mixed |= evacuate_optional(pause);
    if (candidates_.empty()) {
      candidates_.drop_all();
      cycle_.end_mixed_phase();
      old_.on_reclaimed();
    }
  }
  pause.name_as(mixed ? "mixed" : "young");
  heap_.events.update([&](Statistics& statistics) {
    ++statistics.young_collections;
    statistics.mixed_collections += mixed ? 1 : 0;
  });
  return mixed;
}

EvacuationPlan RegionalCollector::plan_young(Work& work) {
  // Survivors are traced again by the next pause, so they may take only part of its time.
  const double affordable =
      target() / survivor_parts /
      predictor_.predict({.cards = cards_per_survivor_byte_.get(), .young_bytes_copied = 1});
  const double room = std::max(0.0, old_.capacity_bytes() - old_.bytes()) / survivor_parts;
  YoungPlanner::Forecast forecast;
  EvacuationPlan plan = planner_.plan(
      space_, heap_.pinning, static_cast<std::size_t>(std::min(affordable, room)), forecast);

  // A large object that stays young is reclaimed by the first pause after its death, but the cards
  // of the references to it stay dirty.
  if (predictor_.predict({.cards = real(gauge_.cards_left())}) < large_cards_share * target()) {
    for (auto& [region, fate] : plan.regions) {
      if (space_[region].is_large()) fate = Fate::kept_young;
    }
  }
  work.regions = real(plan.regions.size());
  work.cards = gauge_.dirty_cards();
  work.weak_entries += real(gauge_.weak_entries());
  work.slots = real(heap_.remembered.young_slots());
  work.young_bytes_copied = forecast.copied_bytes;
  work.young_bytes_kept = forecast.kept_bytes;
  return plan;
}

/// Returns whether there was time for any.
bool RegionalCollector::evacuate_optional(Pause& pause) {
  for (bool any = false;; any = true) {
    const std::size_t entries = heap_.references.table.chunks.size() * WeakChunk::capacity;
    Work work{.rounds = 1, .roots = real(roots_), .weak_entries = real(entries)};
    EvacuationPlan plan;
    const os::Duration before = pause.elapsed();
    const double left = target() - os::seconds(before) - predictor_.predict(work);
    candidates_.take({promised_share * left, free_bytes(), false}, plan, work);
    if (plan.regions.empty()) return any;
    plan.free_runs = runs_to_fill();
    plan.watched = watch_.watched();
    plan.workers = workers_for(work);
    const EvacuationResult result = evacuator_.evacuate_more(pause, plan);
    predictor_.learn(measured(work, result), os::seconds(pause.elapsed() - before));
    if (result.failed) return true;
  }
}

void RegionalCollector::consider_marking(Pause& pause) {
  const double wanted = real(wanted_old_bytes_.exchange(0));
  // A cycle that led straight to the next could keep an idle program collecting for ever.
  if (cycle_.phase() != Phase::idle || pause.cause() == Cycle::cause) return;
  const double eden = real(space_.geometry.bytes_of(eden_regions_));
  if (old_asked_for_.exchange(false) || old_.is_overgrown() ||
      (old_.bytes() > 0 && old_.bytes() + wanted >= old_.threshold(eden))) {
    pause.name_as("concurrent start");
    compacts_fully_ = pause.cause() == idle_cause;
    old_.on_cycle_start();
    cycle_start_ = os::Clock::now();
    cycle_seconds_ = old_.books.cycle_seconds(old_.bytes());
    helped_before_ = pacer_.helped();
    young_at_cycle_start_ = 0;
    space_.for_each_region([&](RegionIndex /*at*/, const Region& region) {
      if (region.is_young())
        young_at_cycle_start_ += region.live != 0 ? region.live : region.used.load();
    });
    young_at_cycle_start_ -=
        std::min(young_at_cycle_start_, space_.holes(Generation::young).bytes());
    watch_.forget_all();  // Marking covers them.
    cycle_.start(pause);
  }
}

void RegionalCollector::on_marked(std::size_t reclaimed, std::size_t refilled) {
  old_.on_traced(refilled);
  std::size_t live = 0;
  std::size_t untraced = refilled;
  space_.for_each_region([&](RegionIndex /*at*/, const Region& region) {
    if (!region.is_old()) return;
    live += region.live;
    untraced += region.used - region.mark_top;
  });
  heap_.events.on_live_set(young_at_cycle_start_ + live - untraced);
  heap_.events.update([&](Statistics& statistics) {
    ++statistics.marking_cycles;
    statistics.live_bytes = live;
  });
  const double garbage = old_.bytes() + real(reclaimed) - old_.live_bytes();
  const double room = old_.capacity_bytes() - old_.live_bytes();
  const bool refills = runs_to_fill() != nullptr && !compacts_fully_;
  const double stays = refills ? old_.refillable_bytes() : compacts_fully_ ? 0 : room / 2;
  candidates_.choose({.seconds = os::seconds(os::Clock::now() - cycle_start_) / 2,
                      .reclaimed = real(reclaimed),
                      .needed = garbage - stays,
                      .tolerated = tolerated_garbage(),
                      .refills = refills});
}

void RegionalCollector::on_rebuilt() {
  old_.books.on_cycle_end(
      os::seconds(os::Clock::now() - cycle_start_ + pacer_.helped() - helped_before_));
  candidates_.settle(target(), tolerated_garbage());
  if (candidates_.empty()) old_.on_reclaimed();
}

void RegionalCollector::after_cycle_pause(const Pause& pause) {
  pacer_.release();
  size_eden(0);
  account_for(pause);
}

/// A program that stores without allocating has had no pause and no sweep since remark.
void RegionalCollector::before_mixed_phase() {
  refinement_.request(1, 0);
  refinement_.await_idle();
}

os::Instant RegionalCollector::earliest_pause(Phase phase) const {
  const double seconds = phase == Phase::mixed
                             ? std::min(target(), fixed_seconds_ + candidates_.seconds())
                             : std::min(goal() / 4, 1e-3);
  return spacing_.earliest(os::Clock::now(), duration_of(seconds));
}

void RegionalCollector::collect_full(Pause& pause) {
  find_all_pinned(pause);
  cycle_.abort();
  watch_.forget_all();
  candidates_.drop_all();
  heap_.remembered.discard(heap_.remembered.take_young());
  compact_all(pause, 0);
  old_.on_traced();
  old_.on_reclaimed();
  gauge_.on_compacted();
  pretenurer_.forget();
  weak_entries_ = 0;
  large_young_bytes_ = large_old_bytes_ = 0;
}

void RegionalCollector::size_eden(std::size_t wanted_regions) {
  const Geometry& geometry = space_.geometry;
  const std::size_t used = space_.used_regions();
  const std::size_t free = space_.unused_regions();
  const std::size_t young = heap_.options.young / heap_.options.region;
  const std::size_t capacity = old_.capacity(wanted_regions);
  const std::size_t in_eden = gauge_.bytes() / geometry.region_bytes();
  const std::size_t room =
      std::min(free, std::max(old_.young_regions(in_eden, wanted_regions), few_regions));
  const double in_runs = real(runs_.bytes());
  if (runs_to_fill() != nullptr) {
    planner_.copy_objects_under(most_copied_object_bytes(
        in_runs, real(geometry.bytes_of(std::max<std::size_t>(1, eden_regions_))),
        free >= space_.frames.limit() / roomy_parts));
  }
  const Work fixed = fixed_work();
  const bool mixed = !candidates_.empty() && cycle_.phase() >= Phase::clearing;
  const double old_copied = mixed ? candidates_.live_within(target()) : 0;
  const auto copy_regions = [&](const YoungPlanner::Forecast& eden) {
    const double young_copied = fixed.young_bytes_copied + eden.copied_bytes + eden.excess_bytes;
    const double fresh = young_copied - fitting_share * std::min(young_copied, in_runs);
    // So little seldom opens both a survivor region and an old one, and then fills either.
    const bool is_little = old_copied == 0 && young_copied < real(geometry.region_bytes()) / 4;
    return regions_to_copy(geometry, fresh, old_copied) - (is_little ? 1 : 0);
  };
  const auto against_failure = [&](std::size_t eden) {
    const std::size_t regions = std::min(eden / 2, capacity / most_reserve_parts);
    return regions - std::min(regions, runs_.bytes() / geometry.region_bytes());
  };
  const auto reserve_for = [&](std::size_t eden) {
    // An evacuation that fails leaves a little in every region, so some room is kept whatever the
    // forecast. What a pause retains must also leave room for the next eden, and for a cycle.
    const YoungPlanner::Forecast forecast = planner_.forecast_eden(eden);
    return std::max({copy_regions(forecast), against_failure(eden),
                     geometry.regions_for(static_cast<std::size_t>(forecast.retained_bytes / 2))});
  };
  const std::size_t budget = largest_eden(young != 0 ? free : room, reserve_for);
  const std::size_t by_time =
      gauge_.set(predictor_, planner_, fixed, mixed ? target() / 2 : target(), in_eden + budget);
  eden_regions_ = young != 0 ? std::min(young, in_eden + budget) : by_time;
  copy_reserve_ =
      std::max(copy_regions(planner_.forecast_eden(eden_regions_)), against_failure(eden_regions_));
  heap_.allocator.set_budget(young != 0 ? eden_regions_ - std::min(eden_regions_, in_eden)
                                        : budget);
  space_.service.expect(used + eden_regions_ - std::min(eden_regions_, in_eden) + copy_reserve_);

  // Weak references are judged by the marks, which a pretenured object gets only in a pause. And
  // while regions are tracked, cards are swept too often.
  if (!heap_.references.of(Generation::old).is_passing() && space_.recording != Recording::tracked)
    pretenurer_.allow(geometry.bytes_of(eden_regions_), duration_of(target()));

  set_headroom(in_eden);
  promoted_share_ = old_.books.promoted_share();
  fixed_seconds_ = predictor_.predict(fixed);
  large_bytes_until_marking_ =
      std::max(old_.threshold(0) - old_.bytes(), real(geometry.bytes_of(room)) / 8);
}

void RegionalCollector::set_headroom(std::size_t in_eden) {
  const auto bytes = [&](std::size_t regions) { return real(space_.geometry.bytes_of(regions)); };
  const std::size_t all = space_.used_regions() + space_.unused_regions();
  const double limit =
      std::min(bytes(all) - bytes(std::max(few_regions, all / paced_reserve_parts)),
               paced_ceiling(heap_.options.soft_heap, old_.live_bytes()));
  const double free = std::min(limit - bytes(space_.used_regions()) + bytes(in_eden),
                               old_.overrun_bytes() - old_.footprint());
  headroom_ = free + fitting_share * real(runs_.bytes()) -
              real(gauge_.bytes()) * old_.books.promoted_share();
}

void RegionalCollector::account_for(const Pause& pause) {
  last_pause_end_ = os::Clock::now();
  spacing_.record(pause.start(), last_pause_end_);
}

double RegionalCollector::goal() const { return os::seconds(heap_.options.pause); }

/// That can be copied into now, less the ends of regions that copying leaves unused.
double RegionalCollector::free_bytes() const {
  return (real(space_.frames.ready()) - 1) * filled_share * real(space_.geometry.region_bytes());
}

double RegionalCollector::tolerated_garbage() const {
  return std::max(old_.capacity_bytes() - old_.live_bytes(), 0.0) * tolerated_share;
}

/// The work of a young pause with an empty eden.
Work RegionalCollector::fixed_work() const {
  const YoungPlanner::Forecast survivors = planner_.forecast_survivors(space_);
  return {.rounds = 1,
          .roots = real(roots_),
          .old_bytes_swept = real(space_.geometry.bytes_of(space_.old_regions())),
          .cards = real(gauge_.cards_left()),
          .young_bytes_copied = survivors.copied_bytes,
          .young_bytes_kept = survivors.kept_bytes,
          .weak_entries = real(weak_entries_)};
}

std::size_t RegionalCollector::workers_for(const Work& work) const {
  // The predictor has learned the times of whole gangs.
  const std::size_t some = heap_.gang.merited(duration_of(predictor_.predict(work)));
  return heap_.gang.merited(duration_of(predictor_.predict(work) * real(some)));
}

}  // namespace tessera::runtime
