// Each generation's cycle:
//
// 1. mark start      Pause: take the snapshot. An old cycle starts only along with a young one.
// 2. marking         Trace, healing the references that the last relocation left stale.
// 3. mark end        Pause: if nothing is left after a moment's work, end; otherwise go back to 2.
// 4. selecting       Drop the last forwarding tables, and choose the regions to empty or promote.
// 5. relocate start  Pause: flip the generation's colour, which makes every reference to it stale.
// 6. relocating      Move objects, unless a mutator has met them first, and free each region.
//
// A pause only flips state, and at 1 and 5 finds the pinned objects. Each thread's Locals are seen
// to afterwards, before it runs again.
#include "runtime/collectors/concurrent/cycles.hpp"
#include "runtime/collectors/concurrent/relocation/outgoing_view.hpp"

namespace tessera::runtime::concurrent {
namespace {

/// Marking goes on concurrently after this much work in a pause, which is meant only to flip state.
constexpr os::Duration mark_end_limit = std::chrono::microseconds(40);
/// Nor does it spend longer on page tables.
constexpr os::Duration unmapping_limit = std::chrono::microseconds(60);

/// One generation's marking, for MarkTermination.
struct MarkingOf {
  void keep_alive(std::span<Word> values) { both.keep_alive(values); }
  [[nodiscard]] bool has_run_dry() const { return both.has_run_dry(generation); }
  bool find_more() { return both.find_more(generation); }

  Marking& both;
  Generation generation;
};

std::string_view by(Generation generation, std::string_view young, std::string_view old) {
  return generation == Generation::young ? young : old;
}

}  // namespace

Cycles::Cycles(Collector& collector)
    : collector_(collector),
      heap_(collector.parts()),
      space_(heap_.space),
      relocator_(heap_, [this](std::span<Word> values) { marking_.keep_alive(values); }),
      marking_(heap_, relocator_, 2 * heap_.gang.limit() + 2),
      selector_(heap_, marking_, relocator_),
      tables_{{{space_, heap_.suspension.changed}, {space_, heap_.suspension.changed}}} {}

void Cycles::start(std::string_view cause, bool major, Selector::Aim aim) {
  const auto begin = [&](Generation generation) {
    Cycle& cycle = of(generation);
    cycle.cause = cause;
    cycle.aim = aim;
    cycle.is_in_survey = major;
    cycle.adds_to_major = major;
    cycle.id = heap_.events.totals().pauses;
    heap_.events.on_generation_start(generation, cause, heap_.usage());
  };
  begin(Generation::young);
  if (major) begin(Generation::old);
  if (major) live_at_major_ = 0;
  const auto flip = [&] {
    heap_.allocator.close_eden();
    const bool thaws =
        (major || aim == Selector::Aim::promoting) && step(Generation::old) == Step::idle;
    if (major) heap_.begin_type_survey();
    marking_.start(major, thaws, *collector_.moving_heap());
  };
  const auto take_locals = [&](MutatorThread& thread) { marking_.take_locals(thread); };
  pause(Generation::young, major ? "mark start" : "young mark start", flip, take_locals);
  marking_.post();
  enter(Generation::young, Step::marking);
  if (major) enter(Generation::old, Step::marking);
}

bool Cycles::can_advance(Generation generation) const {
  const Step now = step(generation);
  if (now == Step::marking) return marking_.has_run_dry(generation);
  if (now == Step::selecting) return tables_[index(generation)].is_finished();
  if (now == Step::relocating) return relocator_.is_finished(generation);
  return now != Step::idle;
}

bool Cycles::advance(Generation generation) {
  if (!can_advance(generation)) return false;
  switch (step(generation)) {
    case Step::marking:
      flush(generation);
      break;
    case Step::mark_end:
      end_marking(generation);
      break;
    case Step::selecting:
      if (std::exchange(of(generation).has_selected, false)) {
        enter(generation, Step::relocate_start, by(generation, "young select", "old select"));
      } else {
        select(generation);
      }
      break;
    case Step::relocate_start:
      start_relocation(generation);
      break;
    case Step::relocating:
    case Step::idle:
      relocator_.end(generation);
      leave_survey(generation);
      enter(generation, Step::idle, by(generation, "young relocate", "old relocate"));
      break;
  }
  return true;
}

void Cycles::flush(Generation generation) {
  if (!of(generation)
           .termination.flush(heap_.safepoints, heap_.safepoints.take_turn(),
                              MarkingOf{marking_, generation}))
    return;
  enter(generation, Step::mark_end, by(generation, "young mark", "old mark"));
}

void Cycles::end_marking(Generation generation) {
  const auto try_to_end = [&] {
    CopyBuffers buffers;
    const bool ended = of(generation)
                           .termination.try_to_end(
                               heap_.safepoints, MarkingOf{marking_, generation}, mark_end_limit,
                               [&](GoOn go_on) { marking_.work(generation, buffers, go_on); });
    relocator_.retire(buffers);
    if (ended) marking_.end(generation);
    enter(generation, ended ? Step::selecting : Step::marking);
  };
  pause(generation, by(generation, "young mark end", "old mark end"), try_to_end, std::nullopt);
}

void Cycles::select(Generation generation) {
  const PhaseScope counted(heap_.events, by(generation, "young select", "old select"));
  Cycle& cycle = of(generation);
  cycle.selection = selector_.select(generation, cycle.aim);
  cycle.live_bytes = cycle.selection.live_bytes;
  if (std::exchange(cycle.adds_to_major, false)) {
    live_at_major_ += cycle.live_bytes;
    if (std::ranges::none_of(cycles_, &Cycle::adds_to_major))
      heap_.events.on_generations_marked(live_at_major_);
  }
  {
    const Suspension::Member member(heap_.suspension);
    if (generation == Generation::young) heap_.roots.end_scan();
    relocator_.forget(generation);
  }
  tables_[index(generation)].post(cycle.selection.moves);
  cycle.has_selected = true;
}

void Cycles::start_relocation(Generation generation) {
  Selector::Selection& selection = of(generation).selection;
  // Under stress every reference changes colour, so that a stale one faults. A thorough collection
  // has two young cycles, and a second flip would make the stale colour good again.
  const bool always_flips =
      heap_.options.verify == Verify::stress &&
      (generation == Generation::old || of(generation).aim != Selector::Aim::thorough);
  std::size_t promoted = 0;
  for (const Move& move : selection.moves)
    promoted += move.kind == Move::Kind::promoted ? space_[move.region].live : 0;
  heap_.events.update([&](Statistics& statistics) { statistics.promoted_bytes += promoted; });

  const OutgoingView outgoing(space_, generation, selection.moves);
  const auto flip = [&] {
    outgoing.unmap(unmapping_limit);  // What the program has mapped again meanwhile.
    // An object that is off colour has references that the flip makes good, so it cannot move.
    heap_.pinning.find(generation, {.off_colour = true}, collector_.moving_heap());
    if (generation == Generation::young) heap_.pinning.age();
    relocator_.start(generation, std::move(selection.moves), selection.tenuring, always_flips);
  };
  const auto heal_locals = [&](MutatorThread& thread) { relocator_.heal_locals(thread); };
  const auto unmap = [&] { outgoing.unmap(os::Duration::max()); };
  pause(generation, by(generation, "young relocate start", "old relocate start"), flip, heal_locals,
        unmap);
  relocator_.post(generation);
  enter(generation, Step::relocating);
}

/// The survey of types ends with the later half of a major cycle.
void Cycles::leave_survey(Generation generation) {
  if (!std::exchange(of(generation).is_in_survey, false) ||
      std::ranges::any_of(cycles_, &Cycle::is_in_survey) || type_totals.waiting() == 0)
    return;
  // A thread that is helping to scan cards may have read a header before it was buried.
  heap_.safepoints.handshake_all(heap_.safepoints.take_turn(), [](MutatorThread& /*thread*/) {});
  heap_.types.end();
}

void Cycles::pause(Generation generation, std::string_view name, os::FunctionRef<void()> flip,
                   std::optional<Safepoints::Handshake> on_locals,
                   std::optional<os::FunctionRef<void()>> just_before) {
  const Safepoints::Turn turn = heap_.safepoints.take_turn();
  if (on_locals) heap_.pinning.read_ahead(turn);
  space_.service.hold_and_wait();
  if (just_before) (*just_before)();
  {
    Pause pause(collector_, turn, of(generation).cause);
    pause.name_as(name);
    flip();
    set_masks();
    if (on_locals) heap_.safepoints.post_handshake(turn, *on_locals);
  }
  if (on_locals) heap_.safepoints.await_handshake(turn);
}

void Cycles::set_masks() {
  barriers::BarrierMasks masks = space_.barrier_masks();
  for (const Generation generation : {Generation::young, Generation::old}) {
    if (!marking_.is_active(generation)) continue;
    masks.watched |= space_.geometry.bits(generation);
    masks.snapshot |= space_.geometry.bits(generation);
    masks.diverted = ~Word{0};
  }
  heap_.safepoints.set_masks(masks);
}

bool Cycles::has_work(Generation generation) const {
  return marking_.has_work(generation) || tables_[index(generation)].has_work() ||
         relocator_.has_work(generation);
}

void Cycles::work(Generation generation, CopyBuffers& buffers, GoOn go_on) {
  const Step now = step(generation);
  const PhaseScope counted(
      heap_.events, marking_.is_active(generation) ? by(generation, "young mark", "old mark")
                    : now == Step::selecting       ? by(generation, "young select", "old select")
                    : now == Step::relocating ? by(generation, "young relocate", "old relocate")
                                              : "cycle");
  if (marking_.is_active(generation)) marking_.work(generation, buffers, go_on);
  if (tables_[index(generation)].has_work()) tables_[index(generation)].work(go_on);
  relocator_.work(generation, buffers, go_on);
}

void Cycles::enter(Generation generation, Step next, std::string_view ended) {
  Cycle& cycle = of(generation);
  const os::Instant now = os::Clock::now();
  if (!ended.empty()) {
    const Event event{Event::Kind::concurrent, ended, cycle.cause, cycle.id, cycle.step_start,
                      now - cycle.step_start};
    heap_.events.on_concurrent_phase(event);
    heap_.events.on_generation_phase(
        generation, event, next == Step::idle ? std::optional(heap_.usage()) : std::nullopt);
  }
  cycle.step_start = now;
  cycle.step = next;
}

}  // namespace tessera::runtime::concurrent
