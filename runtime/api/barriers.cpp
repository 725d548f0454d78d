// The slow paths of the load and store barriers. None of them reaches a safepoint, unless its
// thread is to be preempted.
#include "os/in_library.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/snapshot_barrier.hpp"
#include "tessera/barriers/fast_paths.hpp"

namespace tessera::inline v1 {

using namespace runtime;

namespace {

[[gnu::noinline]] void report_young_slots(MutatorThread& thread) noexcept {
  const os::SavedErrno saved;
  const std::span<const Word> slots = thread.young_slots.take();
  if (Runtime::of(thread).remembered.add_young(slots)) return;
  for (const Word slot : slots) thread.dirty_card_of(Address(slot));
}

[[gnu::noinline]] void report_tracked_stores(MutatorThread& thread) noexcept {
  const os::SavedErrno saved;
  Runtime::of(thread).collector->on_tracked_stores(std::exchange(thread.tracked_stores, 0));
}

[[gnu::noinline]] void record_any_store(Word slot, Word value) noexcept {
  using namespace barriers;
  const os::InLibrary inside;
  MutatorThread& thread = running_thread();
  if (thread.tripwire.is_set()) [[unlikely]] {
    Runtime::of(thread).safepoints.serve_tripwire(thread, inside);
    return on_store<SlotKind::tagged>(reinterpret_cast<Word*>(slot), value);
  }
  const BarrierSample sample(thread.delays);
  const BarrierMasks& masks = thread.masks;
  Runtime& runtime = Runtime::of(thread);
  const Geometry& geometry = runtime.space.geometry;
  if (!geometry.contains(slot)) return;  // A Field on a stack, or in scanned memory.
  runtime.collector->standstill.before_store(Address(slot));
  // Young slots are watched too while a snapshot needs them, but they have no cards.
  if ((slot & masks.remembered) == 0) {
    const RegionIndex target = geometry.region(Address(value));
    const bool is_young = geometry.refers_to(value, masks.remembered);
    if (is_young && runtime.space.lists_slots) {
      if (thread.young_slots.add(slot)) report_young_slots(thread);
    } else if (is_young ||
               (geometry.refers_to(value, masks.tracked) && runtime.remembered.is_tracked(target) &&
                target != geometry.region(Address(slot)))) {
      // The slot's object may be off colour.
      const Offset offset = geometry.offset(Address(slot));
      thread.dirty_card_of(geometry.address(offset, runtime.space.colours.old));
    }
  }
  constexpr std::size_t stores_per_report = 16 * 1024;  // Some tens of microseconds.
  if (masks.tracked != 0 && ++thread.tracked_stores == stores_per_report)
    report_tracked_stores(thread);
  if (masks.snapshot == 0) return;
  keep_for_snapshot(thread, load_word(Address(slot)));
  // None of these changes before the thread's next safepoint.
  if (masks.tracked == 0 && !runtime.space.lists_slots && !runtime.collector->standstill.is_on() &&
      runtime.options.preempt == os::Duration::zero())
    thread.overwritten.allow_quick(true);
}

}  // namespace

Word barriers::heal(Word* slot, Word value) noexcept {
  const os::InLibrary inside;
  MutatorThread& thread = running_thread();
  if (thread.tripwire.is_set()) [[unlikely]] {
    Runtime::of(thread).safepoints.serve_tripwire(thread, inside);
    // What was loaded before a collection may be stale beyond healing.
    return after_load<SlotKind::tagged>(slot, __atomic_load_n(slot, __ATOMIC_SEQ_CST));
  }
  if (!Runtime::of(thread).space.geometry.is_reference(value)) return value;
  const BarrierSample sample(thread.delays);
  const Word good = Runtime::of(thread).collector->heal(thread, slot, value);
  if (good == 0) os::fatal("stale reference: it was kept where the heap cannot see it; use a Root");
  return good;
}

/// Most diverted stores come while a marking is all that is going on. Their path is kept short, or
/// the processor could not look past it to the program's next cache miss.
void barriers::record_store(Word slot, Word value) noexcept {
  MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr || !thread->overwritten.has_quick_room() ||
      (slot & (thread->reference_bits | thread->masks.bad)) != thread->reference_base) {
    return record_any_store(slot, value);
  }
  const BarrierMasks& masks = thread->masks;
  const Word overwritten = load_word(Address(slot));
  thread->overwritten.add_if(overwritten, (overwritten & masks.snapshot) != 0);
  if ((value & masks.remembered) != 0 && (slot & masks.remembered) == 0)
    thread->dirty_card_of(Address(slot));
}

Word barriers::coloured_slot(const Word* slot) noexcept {
  const Space& space = Runtime::of(running_thread()).space;
  if (!space.geometry.contains(reinterpret_cast<Word>(slot))) return 0;
  const Offset offset = space.geometry.offset(Address(reinterpret_cast<Word>(slot)));
  const bool is_young = space[space[space.geometry.region(offset)].head].is_young();
  return space.known_address(offset, is_young ? Generation::young : Generation::old).raw();
}

void barriers::remember_initialised(const void* begin, const void* end) noexcept {
  const os::InLibrary inside;
  const MutatorThread& thread = running_thread();
  const Space& space = Runtime::of(thread).space;
  const Offset from = space.geometry.offset(Address(reinterpret_cast<Word>(begin)));
  const Offset to = from + (reinterpret_cast<Word>(end) - reinterpret_cast<Word>(begin));
  if (from == to || !space[space[space.geometry.region(from)].head].is_old()) return;
  for (Offset card = CardTable::align_down(from); card < to; card += card_bytes) {
    thread.dirty_card_of(space.geometry.address(card, space.colours.old));
  }
}

}  // namespace tessera::inline v1
