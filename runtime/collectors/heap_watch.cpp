#include "runtime/collectors/heap_watch.hpp"

#include <algorithm>
#include <exception>

#include "runtime/policy/capacity.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

/// The watch looks every `uncommit-delay`, within these bounds.
constexpr os::Duration shortest_look_interval = 50ms;
constexpr os::Duration longest_look_interval = 1s;
/// A program is idle after `uncommit-delay`, but no sooner than this.
constexpr os::Duration least_quiet_time = 1s;
/// A heap this small has nothing worth giving back. Nor have tables of so few chunks, nor so
/// few released types.
constexpr std::size_t small_heap_bytes = 8 * mib;
constexpr std::size_t few_chunks = 256;
constexpr std::size_t few_types = 1024;
/// A thread that takes longer to poll is busy with other things, and must not hold up the rest
/// for a collection that nobody has asked for.
constexpr os::Duration roll_call_time = 20ms;
/// What a finalizer or a cemented object held is freed by a later collection, which may find more.
constexpr int most_idle_rounds = 3;

}  // namespace

void prune_tables(const HeapParts& heap, MutatorThread& thread) {
  for (std::size_t at = 0; heap.roots.chunks.prune(at);) heap.safepoints.serve(thread);
  for (std::size_t at = 0; heap.references.table.chunks.prune(at);) heap.safepoints.serve(thread);
}

HeapWatch::HeapWatch(Collector& collector)
    : collector_(collector),
      heap_(collector.parts()),
      idle_rule_(std::max(heap_.options.uncommit_delay, least_quiet_time), os::Clock::now()),
      thread_("tessera-watch", [this] { return step(); }) {}

bool HeapWatch::feels_pressure() const {
  return heap_.space.committed_bytes() > Capacity::initial_bytes && !heap_.options.pretouch;
}

bool HeapWatch::is_worth_collecting() const {
  return (heap_.usage().used > small_heap_bytes && !heap_.options.pretouch) ||
         heap_.references.cleaner.outstanding() != 0 || type_totals.waiting() > few_types;
}

bool HeapWatch::has_large_tables() const {
  return heap_.roots.chunks.size() + heap_.references.table.chunks.size() > few_chunks;
}

bool HeapWatch::step() {
  const std::uint64_t demanded = demanded_;
  try {
    look_at_types(demanded);
    if (feels_pressure()) look_at_pressure();
    look_at_idleness();
    if (heap_.space.service.lacks_thread()) heap_.space.service.stand_in();
  } catch (const std::exception&) {
    // The process is short of memory or mappings even for this. The next look may do better.
    answered_ = demanded;
  }
  thread_.sleep_until(os::Clock::now() + std::clamp(heap_.options.uncommit_delay,
                                                    shortest_look_interval, longest_look_interval));
  if (!feels_pressure()) heap_.space.service.set_limit(SIZE_MAX);  // Or it would outlast that.
  awake_ = false;
  return matters() && !awake_.exchange(true);  // Otherwise whoever has woken it gets a step.
}

void HeapWatch::look_at_types(std::uint64_t demanded) {
  if (demanded != answered_) {
    is_survey_suggested_ = false;
    {
      const OwnThread own(heap_.safepoints);
      collector_.survey_types(own.thread, Effort::thorough);
    }
    heap_.references.cleaner.await_due();  // They may release more.
    answered_ = demanded;
  } else if (is_survey_suggested_ && can_pause()) {
    is_survey_suggested_ = false;
    const OwnThread own(heap_.safepoints);
    collector_.survey_types(own.thread, Effort::usual);
  }
  if (!unload_some_types()) return;
  unload_types();
  heap_.space.service.wake();  // It gives freed metadata back.
}

void HeapWatch::look_at_pressure() {
  if (!gauge_) gauge_.emplace();
  Space& space = heap_.space;
  const double committed = real(space.committed_bytes());
  const auto [spare, is_stalling] = gauge_->read();
  constexpr double shed_share = 1.0 / 8;  // At each look, for as long as the machine stalls.
  const double bytes =
      std::clamp(committed + (is_stalling ? std::min(spare, -shed_share * committed) : spare), 0.0,
                 2 * real(heap_.options.heap));
  const std::size_t limit = space.geometry.regions_for(
      std::max(static_cast<std::size_t>(bytes), Capacity::initial_bytes));
  space.service.set_limit(limit);

  const std::uint64_t allocated = heap_.allocator.allocated_bytes();
  const bool is_idle = std::exchange(allocated_at_look_, allocated) == allocated;
  if (is_idle && space.used_regions() > limit && allocated != allocated_at_collection_ &&
      can_pause()) {
    const OwnThread own(heap_.safepoints);
    collector_.collect(own.thread, Effort::thorough, "memory pressure");
    allocated_at_collection_ = allocated;
  }
}

bool HeapWatch::can_pause() {
  return heap_.safepoints.call_roll(heap_.safepoints.take_turn(), roll_call_time);
}

IdleRule::Sample HeapWatch::sample() const {
  return {os::Clock::now(), heap_.allocator.allocated_bytes(), heap_.space.used_bytes()};
}

void HeapWatch::look_at_idleness() {
  if (heap_.roots.take_released()) idle_rule_.on_change();
  const IdleRule::Sample before = sample();
  const bool collects = idle_rule_.is_due(before) && is_worth_collecting() && can_pause();
  if (!collects && !has_large_tables()) return;
  const OwnThread own(heap_.safepoints);
  if (collects) {
    collect_idle(own.thread);
    idle_rule_.on_collected(before, sample());
    give_back_holes(own.thread);
    heap_.space.service.give_back_spare();
  }
  prune_tables(heap_, own.thread);
  heap_.space.service.wake();  // It gives freed metadata back too.
}

/// Leaves a few, since a frame that has given any back has lost its huge page.
void HeapWatch::give_back_holes(MutatorThread& thread) {
  if (heap_.options.pretouch) return;
  for (const Generation generation : {Generation::young, Generation::old}) {
    Holes& holes = heap_.space.holes(generation);
    while (holes.bytes() > small_heap_bytes / 2 && !thread_.is_stopping() &&
           holes.give_back_largest(3 * os::page_bytes))
      heap_.safepoints.serve(thread);
  }
}

void HeapWatch::collect_idle(MutatorThread& thread) {
  Cleaner& cleaner = heap_.references.cleaner;
  const auto await_end = [&] {
    const SafeScope safe(heap_.safepoints, thread);
    while (collector_.is_collecting(Generation::old) && !thread_.is_stopping())
      thread_.sleep_until(os::Clock::now() + 1ms);
  };
  await_end();
  for (int round = 0; round < most_idle_rounds && !thread_.is_stopping(); ++round) {
    const std::uint64_t finalizers = cleaner.finalizers_queued();
    const std::uint64_t thaws = heap_.pinning.thaws();
    collector_.start_collection(thread, Generation::old, idle_cause);
    await_end();
    if (cleaner.finalizers_queued() == finalizers && heap_.pinning.thaws() == thaws) return;
    const SafeScope safe(heap_.safepoints, thread);
    if (!cleaner.await_due()) return;
  }
}

}  // namespace tessera::runtime
