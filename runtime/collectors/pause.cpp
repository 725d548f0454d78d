#include "runtime/collectors/pause.hpp"

namespace tessera::runtime {
namespace {

RegionCounts count_regions(const Space& space) {
  RegionCounts counts;
  space.for_each_region([&](RegionIndex at, const Region& region) {
    const RegionKind kind = region.kind;
    (kind == RegionKind::eden          ? counts.eden
     : kind == RegionKind::survivor    ? counts.survivor
     : kind == RegionKind::old         ? counts.old
     : kind == RegionKind::large_young ? counts.large_young
                                       : counts.large_old) += space.span_of(at);
  });
  return counts;
}

}  // namespace

void Collector::observe(MutatorThread& thread, std::string_view cause,
                        os::FunctionRef<void(Pause&)> look) {
  const SafeScope safe(heap_.safepoints, thread);
  Safepoints::Turn turn = heap_.safepoints.take_turn();
  standstill.pass(turn);
  Pause::run(*this, turn, cause, look);
}

/// Half of the free regions, but not so much that the heap would more than double.
std::size_t Collector::standstill_allowance() const {
  constexpr std::size_t negligible_bytes = 64 * mib;
  const Space& space = heap_.space;
  return std::min(space.geometry.bytes_of(space.frames.unused()) / 2,
                  std::max(space.used_bytes(), negligible_bytes));
}

bool Collector::trim(MutatorThread& thread) {
  if (!heap_.space.has_room_to_trim()) return false;
  observe(thread, "allocation", [&](Pause& pause) {
    pause.name_as("trim");
    heap_.allocator.close_eden();
    heap_.space.trim();
  });
  return true;
}

Pause::Pause(Collector& collector, const Safepoints::Turn& turn, std::string_view cause)
    : PauseAccount(collector.parts().events),
      collector_(collector),
      heap_(collector.parts()),
      turn_(turn) {
  TESSERA_ASSERT("no-pause-in-a-standstill", !collector.standstill.is_on());
  Event& event = record_.pause;
  event.cause = cause;
  event.id = events_.totals().pauses;
  if (events_.wants_detail()) cpu_before_ = os::CpuTime::of_this_thread();
  events_.running_clock.stop(os::Clock::now());
  event.start = os::Clock::now();  // Afterwards, so that no moment counts as a delay too.
  // Other threads need not stand still while the collector's own threads put their work away.
  heap_.suspension.begin();
  heap_.safepoints.stop_all(turn_);
  event.time_to_stop = os::Clock::now() - event.start;
  event.used_before = heap_.usage().used;
  events_.on_stopped();
  record_.last_thread = heap_.safepoints.last_to_stop(event.start);
  if (events_.wants_detail()) record_.before = count_regions(heap_.space);

  heap_.space.begin_pause();
  for (MutatorThread* thread : heap_.safepoints.threads()) Allocator::retire_buffer(*thread);
  collector_.on_pause();
  verify();
}

void Pause::verify() {
  if (heap_.options.verify == Verify::off) return;
  verifying_ +=
      phase("verify", [&] { verify_heap(heap_, collector_.moving_heap(), heap_.is_in_any_heap); });
}

Pause::~Pause() {
  verify();
  heap_.space.end_pause();
  Pinning& pinning = heap_.pinning;
  if (pinning.is_fresh(Generation::young) || pinning.is_fresh(Generation::old))
    record_.pinned = pinning.amount();
  pinning.forget_roots();
  Event& event = record_.pause;
  event.used_after = heap_.usage().used;
  event.committed = heap_.usage().committed;
  if (events_.wants_detail()) record_.after = count_regions(heap_.space);
  record_.eden_budget = heap_.allocator.budget();
  const os::Duration duration = event.duration = heap_.safepoints.resume_all(turn_) - event.start;

  if (events_.wants_detail()) record_.cpu = os::CpuTime::of_this_thread() - cpu_before_;
  events_.update([&](Statistics& statistics) {
    ++statistics.pauses;
    if (record_.pinned) {
      statistics.pinned_objects = record_.pinned->objects;
      statistics.pinned_bytes = record_.pinned->bytes;
    }
    statistics.pause_total += duration;
    statistics.pause_max = std::max(statistics.pause_max, duration);
    statistics.copied_bytes += record_.survival.value_or(Survival()).copied_bytes;
    statistics.promoted_bytes += record_.survival.value_or(Survival()).promoted_bytes;
    statistics.pretenured_bytes += record_.survival.value_or(Survival()).pretenured_bytes;
  });
  events_.on_resumed(std::move(record_));
  heap_.suspension.end();
  heap_.space.service.resume();
}

}  // namespace tessera::runtime
