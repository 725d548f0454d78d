// The slow paths behind Fields, Roots and Pins. None of them reaches a safepoint, unless its
// thread is to be preempted.
#include "os/in_library.hpp"
#include "runtime/api/attachments.hpp"
#include "runtime/api/open_heaps.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/snapshot_barrier.hpp"
#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

using namespace runtime;

namespace {

/// Uses the thread's own idea of the card table, which lags the heap's during a swap. Relaxed, as
/// in the inline barrier.
void dirty_card_of(const barriers::BarrierMasks& masks, Word old_slot) {
  auto* const card =
      reinterpret_cast<std::uint8_t*>(masks.cards + (old_slot >> barriers::card_shift));
  __atomic_store_n(card, barriers::dirty_card, __ATOMIC_RELAXED);
}

/// The same for a slot whose object may be off colour.
void dirty_card_in(const Space& space, const barriers::BarrierMasks& masks, Word slot) {
  const Offset offset = space.geometry.offset(Address(slot));
  dirty_card_of(masks, space.geometry.address(offset, space.colours.old).raw());
}

[[gnu::noinline]] void report_young_slots(MutatorThread& thread) noexcept {
  const os::SavedErrno saved;
  const std::span<const Word> slots = thread.young_slots.take();
  if (Runtime::of(thread).remembered.add_young(slots)) return;
  for (const Word slot : slots) dirty_card_of(thread.masks, slot);
}

[[gnu::noinline]] void report_tracked_stores(MutatorThread& thread) noexcept {
  const os::SavedErrno saved;
  Runtime::of(thread).collector->on_tracked_stores(std::exchange(thread.tracked_stores, 0));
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

namespace {

/// Most diverted stores come while a marking is all that is going on. This does those with no call,
/// and returns false for any other.
[[gnu::always_inline]] inline bool record_for_marking(Word slot, Word value) noexcept {
  const os::InLibrary inside;
  MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr) return false;
  const barriers::BarrierMasks& masks = thread->masks;
  if (masks.snapshot == 0 || masks.tracked != 0 || thread->tripwire.is_set()) return false;
  const Runtime& runtime = Runtime::of(*thread);
  const Geometry& geometry = runtime.space.geometry;
  if (runtime.space.lists_slots || runtime.collector->standstill.is_on() ||
      !geometry.contains(slot) || thread->overwritten.is_nearly_full() ||
      !BarrierSample::skip(thread->delays)) {
    return false;
  }
  const Word overwritten = load_word(Address(slot));
  thread->overwritten.add_if(overwritten, geometry.happens_to_refer_to(overwritten, masks.snapshot));
  if ((slot & masks.remembered) == 0 && geometry.refers_to(value, masks.remembered))
    dirty_card_in(runtime.space, masks, slot);
  return true;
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
      dirty_card_in(runtime.space, masks, slot);
    }
  }
  constexpr std::size_t stores_per_report = 16 * 1024;  // Some tens of microseconds.
  if (masks.tracked != 0 && ++thread.tracked_stores == stores_per_report)
    report_tracked_stores(thread);
  if (masks.snapshot != 0) keep_for_snapshot(thread, load_word(Address(slot)));
}

}  // namespace

void barriers::record_store(Word slot, Word value) noexcept {
  if (!record_for_marking(slot, value)) record_any_store(slot, value);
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
    dirty_card_of(thread.masks, space.geometry.address(card, space.colours.old).raw());
  }
}

namespace {

void set_root(MutatorThread& thread, Word* root, Word value) {
  RootTable::store(root, value);
  RootChunk& chunk = *RootChunk::of(root);
  if (Runtime::of(thread).space.geometry.refers_to(value, thread.masks.remembered))
    chunk.table->chunks.note_young(chunk);
  if (thread.topology == nullptr) return;
  thread.note_cpu();
  chunk.cpu.store(thread.cpu, std::memory_order_relaxed);
}

/// Has a thread run in a heap for a moment, and then leaves it as it was.
class BriefEntry {
 public:
  explicit BriefEntry(Runtime& runtime) : entry_(enter(runtime, abi::Stay::until_left, false)) {}
  BriefEntry(const BriefEntry&) = delete;
  BriefEntry& operator=(const BriefEntry&) = delete;
  ~BriefEntry() { abi::leave(entry_); }

 private:
  abi::Entry entry_;
};

}  // namespace

Word* abi::acquire_root() {
  const os::InLibrary inside;
  MutatorThread& thread = running_thread();
  const os::MayFail may_fail;
  const RootChunk* const before = thread.root_chunk;
  Word* const root = Runtime::of(thread).roots.acquire(thread.root_chunk);
  if (thread.root_chunk != before) Runtime::of(thread).watch.on_growth();
  return root;
}

void abi::store_root(Word* slot, Word value) noexcept {
  const os::InLibrary inside;
  MutatorThread& thread = running_thread();
  if (!Runtime::of(thread).roots.owns(slot))
    os::fatal("a Root was assigned by a thread running in another heap");
  keep_for_snapshot(thread, RootTable::load(slot));
  set_root(thread, slot, value);
}

Word* abi::copy_root(Word* from, Word* to) {
  const Word* const either = from != nullptr ? from : to;
  const MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr || !Runtime::of(*thread).roots.owns(either)) {
    Runtime* const runtime = heap_of_root(os::ProcessLock(), either);
    if (runtime == nullptr) os::fatal(used_after_fork);
    const BriefEntry entry(*runtime);
    return copy_root(from, to);
  }
  if (to == nullptr || !Runtime::of(*thread).roots.owns(to)) to = acquire_root();
  constexpr auto kind = barriers::SlotKind::tagged;
  store_root(to, from != nullptr ? barriers::after_load<kind>(from, RootTable::load(from)) : 0);
  return to;
}

void abi::release_root(Word* slot) noexcept {
  const os::InLibrary inside;
  if (!is_inherited_root(slot)) RootTable::release(slot);
}

abi::Pinned abi::pin(ThreadBlock& block, Word object, std::size_t offset, std::size_t bytes) {
  const os::InLibrary inside;
  // What is pinned is decided in a pause, which cannot begin while this thread is running.
  Runtime& runtime = Runtime::of(running_thread(block));
  Space& space = runtime.space;
  const Offset start = space.geometry.offset(Address(object));
  const RegionIndex region = space.geometry.region(start);
  std::unique_ptr<Word, void (*)(Word*)> root(acquire_root(), release_root);
  set_root(MutatorThread::of(block), root.get(), object);
  PinTable::Token& token = [&]() -> PinTable::Token& {
    const os::MayFail may_fail;
    return runtime.pinning.pins.add(start);
  }();
  for (std::size_t i = 0; i < space.span_of(region); ++i)
    space.views.touch(region + i, Colour::plain);
  auto* const plain = memory_at(space.geometry.address(start + offset, Colour::plain));
  return {root.release(), &token, {reinterpret_cast<std::byte*>(plain), bytes}};
}

void abi::unpin(const Pinned& pinned) noexcept {
  PinTable::release(*pinned.count);  // First, so that a pinned object is always alive.
  release_root(pinned.root);
}

}  // namespace tessera::inline v1
