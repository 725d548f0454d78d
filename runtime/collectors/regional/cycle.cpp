// 1. start         In a young pause: note each old region's top, and take the roots.
// 2. root_regions  Scan that pause's survivors for references to old objects.
// 3. marking       Trace, taking in what the snapshot barrier saves, until little more comes.
// 4. remark        Pause: finish marking, free the wholly dead regions, and choose candidates.
// 5. rebuilding    Sweep dead objects into free runs, and fill the candidates' remembered sets.
// 6. cleanup       Pause: the sets are complete, and are dropped unless a mixed phase is worth it.
// 7. clearing      Clear the marks.
// 8. mixed         Pauses that evacuate the candidates along with the young generation.
//
// A full collection can abort the cycle, and another can start, between any two steps of its
// thread. So each step goes by the cycle's state alone, once it has made sure that no pause is on.
#include "runtime/collectors/regional/cycle.hpp"

namespace tessera::runtime::regional {
namespace {

/// Threads' snapshot buffers are collected by handshake up to this often before remark.
constexpr std::size_t most_flushes = 3;
/// Remark goes back to marking after this share of the goal, since freeing regions comes on top.
constexpr double remark_share = 0.25;

std::optional<std::string_view> recorded_as(Phase phase) {
  if (phase == Phase::idle || phase == Phase::mixed) return std::nullopt;
  return phase == Phase::root_regions ? "scan root regions"
         : phase == Phase::marking    ? "mark"
         : phase == Phase::rebuilding ? "scrub and rebuild"
         : phase == Phase::clearing   ? "clear marks"
                                      : "";
}

std::string_view charged_as(Phase phase) {
  const std::string_view name = recorded_as(phase).value_or("");
  return name.empty() ? "cycle" : phase == Phase::marking ? "concurrent mark" : name;
}

}  // namespace

Cycle::Cycle(Collector& collector, Owner& owner, FreeRuns& runs, std::size_t threads)
    : collector_(collector),
      heap_(collector.parts()),
      space_(heap_.space),
      owner_(owner),
      runs_(runs),
      marking_(heap_, threads + heap_.gang.limit()),
      termination_(most_flushes),
      rebuilder_(space_, heap_.remembered, runs, heap_.suspension.changed),
      marked_regions_(heap_.suspension.changed, heap_.space.topology),
      pool_("tessera-cycle", threads, WorkerPool::Sizing::always_all, heap_.space.topology),
      thread_("tessera-cycle", [this] { return step(); }) {
  pool_.observe(heap_.events.work_observer("cycle work"));
}

void Cycle::stop() {
  breakpoint.set(std::nullopt);
  thread_.stop();
}

bool Cycle::step() {
  const Phase phase = phase_;
  breakpoint.reach(phase);
  const PhaseScope counted(heap_.events, charged_as(phase));
  switch (phase) {
    case Phase::idle:
      return false;
    case Phase::root_regions:
      scan_root_regions();
      break;
    case Phase::marking:
      mark();
      break;
    case Phase::rebuilding:
      rebuild();
      break;
    case Phase::clearing:
      clear_marks();
      break;
    case Phase::remark:
    case Phase::cleanup:
    case Phase::mixed:
      pause_for(phase);
      break;
  }
  return true;
}

void Cycle::start(Pause& pause) {
  id_ = pause.id();
  heap_.remembered.restart_epochs();
  runs_.restart_counts();
  pause.phase("start marking", [&] { marking_.start(); });
  record(Recording::overwritten_anywhere);
  termination_.restart();
  enter(Phase::root_regions);
  thread_.wake();
}

void Cycle::scan_root_regions() {
  if (!work_concurrently(Phase::root_regions,
                         [&](GoOn go_on) { marking_.scan_root_regions(go_on, WhenIdle::wait); }))
    return;
  const Safepoints::Turn turn = heap_.safepoints.take_turn();
  if (phase_ != Phase::root_regions || !marking_.has_scanned_root_regions()) return;
  // Every reference that was in a young object at the snapshot has now been seen.
  space_.recording = Recording::overwritten_in_old;
  heap_.safepoints.set_masks(turn, space_.barrier_masks());
  enter(Phase::marking, "scan root regions");
}

void Cycle::before_evacuation(Pause& pause) {
  if (marking_.has_scanned_root_regions()) return;
  pause.phase("scan root regions", [&] {
    heap_.gang.run(heap_.gang.limit(), [&](WorkerId /*worker*/) {
      marking_.scan_root_regions([] { return true; }, WhenIdle::leave);
    });
  });
}

void Cycle::mark() {
  if (!work_concurrently(Phase::marking, [&](GoOn go_on) { marking_.mark(go_on, WhenIdle::wait); }))
    return;
  const Safepoints::Turn turn = heap_.safepoints.take_turn();
  if (phase_ == Phase::marking && termination_.flush(heap_.safepoints, turn, marking_))
    enter(Phase::remark, "mark");
}

void Cycle::remark(Pause& pause) {
  pause.name_as("remark");
  bool ended = false;
  pause.phase("finish marking", [&] {
    ended = termination_.try_to_end(heap_.safepoints, marking_,
                                    share_of(heap_.options.pause, remark_share),
                                    [&](GoOn go_on) { marking_.mark(go_on, WhenIdle::leave); });
  });
  if (!ended) return enter(Phase::marking);
  std::size_t reclaimed = 0;
  std::size_t refilled = 0;
  pause.phase("free regions", [&] {
    marking_.finish();
    refilled = runs_.add_counts();
    runs_.clear();
    space_.marks_are_final = true;
    reclaimed = free_dead_regions();
    heap_.remembered.forget_dead_slots();
  });
  pause.phase("choose candidates", [&] {
    owner_.on_marked(reclaimed, refilled);
    rebuilder_.start(heap_.pinning.begin_thaw());
  });
  record(heap_.remembered.any_tracked() ? Recording::tracked : Recording::nothing);
  enter(Phase::rebuilding);
}

std::size_t Cycle::free_dead_regions() {
  const os::Instant now = os::Clock::now();
  const std::size_t before = space_.used_bytes();
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (!region.is_old() || region.live != 0) return;
    heap_.remembered.forget_slots_in(at, space_.span_of(at));
    space_.free(at, now);
  });
  return before - std::min(before, space_.used_bytes());
}

void Cycle::rebuild() {
  if (!work_concurrently(Phase::rebuilding,
                         [&](GoOn go_on) { rebuilder_.work(go_on, WhenIdle::wait); }))
    return;
  const Suspension::Member member(heap_.suspension);
  if (phase_ == Phase::rebuilding && rebuilder_.is_finished())
    enter(Phase::cleanup, "scrub and rebuild");
}

void Cycle::cleanup(Pause& pause) {
  pause.name_as("cleanup");
  pause.phase("order candidates", [&] {
    space_.marks_are_final = false;
    space_.for_each_region([&](RegionIndex at, const Region& region) {
      if (region.mark_top != 0) marked_regions_.add(region.node, at);
    });
    rebuilder_.dirty_cards();
    heap_.pinning.end_thaw();
    heap_.types.end();  // Every dead object has been scrubbed.
    owner_.on_rebuilt();
  });
  if (!heap_.remembered.any_tracked()) record(Recording::nothing);
  enter(Phase::clearing);
}

void Cycle::clear_marks() {
  const auto clear = [&](RegionIndex at) {
    space_.clear_marks(at);
    space_[at].mark_top = 0;
  };
  if (!work_concurrently(Phase::clearing,
                         [&](GoOn go_on) { marked_regions_.work(go_on, WhenIdle::leave, clear); }))
    return;
  if (heap_.remembered.bytes() != 0) owner_.before_mixed_phase();
  const Suspension::Member member(heap_.suspension);
  if (phase_ != Phase::clearing || !marked_regions_.is_finished()) return;
  enter(space_.recording == Recording::tracked ? Phase::mixed : Phase::idle, "clear marks");
}

void Cycle::end_mixed_phase() {
  record(Recording::nothing);
  enter(Phase::idle);
}

void Cycle::abort() {
  marking_.abandon();
  rebuilder_.abandon();
  runs_.clear();
  heap_.pinning.end_thaw();
  marked_regions_.clear();
  space_.marks_are_final = false;
  space_.for_each_region([&](RegionIndex at, Region& region) {
    if (region.mark_top.exchange(0) != 0) space_.clear_marks(at);
  });
  record(Recording::nothing);
  enter(Phase::idle);
}

void Cycle::help(GoOn go_on) {
  const Phase phase = phase_;
  const PhaseScope counted(heap_.events, charged_as(phase));
  if (phase == Phase::root_regions) marking_.scan_root_regions(go_on, WhenIdle::leave);
  if (phase <= Phase::remark) marking_.mark(go_on, WhenIdle::leave);
  if (phase == Phase::rebuilding) rebuilder_.work(go_on, WhenIdle::leave);
}

void Cycle::pause_for(Phase phase) {
  // Young pauses may leave no gap, and the cycle cannot wait for ever.
  const os::Instant latest = os::Clock::now() + 2 * heap_.options.pause;
  Safepoints::Turn turn = heap_.safepoints.take_turn();
  collector_.standstill.pass(turn);
  while (phase_ == phase && !thread_.is_stopping()) {
    const os::Instant start =
        std::min(owner_.earliest_pause(phase), phase == Phase::mixed ? os::Instant::max() : latest);
    if (start > os::Clock::now()) {
      turn.unlock();
      thread_.sleep_until(start);
      turn.lock();
      collector_.standstill.pass(turn);
      continue;
    }
    if (phase == Phase::mixed) return owner_.collect_mixed(turn);
    Pause pause(collector_, turn, cause);
    phase == Phase::remark ? remark(pause) : cleanup(pause);
    return owner_.after_cycle_pause(pause);
  }
}

/// Runs `job(GoOn)` on the cycle's threads if it is at `phase`. Returns whether that was left to
/// run to its end.
template <class Job>
bool Cycle::work_concurrently(Phase phase, Job&& job) {
  const Suspension::Member member(heap_.suspension);
  if (phase_ != phase) return false;
  const auto go_on = [&] { return !heap_.suspension.is_requested() && !thread_.is_stopping(); };
  pool_.run(pool_.limit(), [&](WorkerId /*worker*/) {
    os::CoreSharing sharing;
    job([&] {
      if (go_on()) sharing.offer_core();
      return go_on();
    });
  });
  return go_on();
}

void Cycle::record(Recording recording) {
  space_.recording = recording;
  heap_.safepoints.set_masks(space_.barrier_masks());
}

void Cycle::enter(Phase next, std::string_view ended) {
  const os::Instant now = os::Clock::now();
  if (!ended.empty()) {
    const Event event{Event::Kind::concurrent, ended, cause, id_, phase_start_, now - phase_start_};
    heap_.events.on_concurrent_phase(event);
  }
  heap_.events.on_cycle(recorded_as(next));
  phase_start_ = now;
  phase_ = next;
}

}  // namespace tessera::runtime::regional
