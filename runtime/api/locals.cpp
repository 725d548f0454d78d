// Names a Local that ends out of order, and a Handle that outlives its Local, in any build.
//
// A Local that is not the last word of its thread's Locals ends on a slow path. A *gap* is a word
// that is no Local: one put on top sends the next Local that ends there, and as a reference it
// points into a page whose fault names the mistake.
#include <algorithm>

#include "os/in_library.hpp"
#include "runtime/api/running.hpp"
#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

/// A watched Handle is its slot's address, then the number of its watch, and then the sign bit.
constexpr unsigned address_bits = 47;

Word* slot_of(std::intptr_t handle) {
  return reinterpret_cast<Word*>(static_cast<Word>(handle) & ((Word{1} << address_bits) - 1));
}

auto first_watch_from(MutatorThread& thread, const Word* slot) {
  return std::ranges::lower_bound(thread.notes.watched_locals, slot, {}, slot_of);
}

void end_watches_from(MutatorThread& thread, const Word* slot) {
  auto& watched = thread.notes.watched_locals;
  watched.erase(first_watch_from(thread, slot), watched.end());
}

bool follows_a_gap(const MutatorThread& thread, const Word* slot) {
  return slot != thread.locals().data() && slot[-1] == thread.locals_gap();
}

/// Watches end with their Locals, so each Local that may be watched must end on the slow path.
void cover_watched_locals(MutatorThread& thread) {
  if (!thread.notes.watched_locals.empty() && !follows_a_gap(thread, thread.locals_top))
    *thread.locals_top++ = thread.locals_gap();
}

MutatorThread* owner_if_current(const Word* slot) {
  MutatorThread* const thread = MutatorThread::current();
  const auto address = reinterpret_cast<Word>(slot);
  return thread != nullptr && thread->locals_memory.range().contains(address) ? thread : nullptr;
}

}  // namespace
}  // namespace tessera::runtime

namespace tessera::inline v1 {

using namespace runtime;

void abi::end_buried_local(ThreadBlock& block, Word* slot) noexcept {
  MutatorThread& thread = MutatorThread::of(block);
  if (slot >= thread.locals_top) os::fatal(local_out_of_order);
  end_watches_from(thread, slot);
  // Later Locals were skipped by a longjmp, which is allowed, or are about to be misused. Their
  // slots are kept from reuse until an earlier Local ends, but a loop of longjmps keeps only one
  // run.
  const std::span later(slot + 1, thread.locals_top);
  const auto is_gap = [&](Word word) { return word == thread.locals_gap(); };
  if (!std::ranges::all_of(later, is_gap) && !follows_a_gap(thread, slot)) {
    std::fill(slot, thread.locals_top, thread.locals_gap());
    return;
  }
  thread.locals_top = slot;
  cover_watched_locals(thread);
}

void abi::check_local(const ThreadBlock& block, const Word* slot) noexcept {
  const MutatorThread* const thread = MutatorThread::current();
  if (&block != thread)
    os::fatal("a Local was used off its own thread, or while that thread was blocked");
  if (slot >= thread->locals_top || *slot == thread->locals_gap()) os::fatal(local_out_of_order);
}

std::intptr_t abi::watch_local(std::intptr_t handle) noexcept {
  const Word* const slot = slot_of(handle);
  MutatorThread* const thread = owner_if_current(slot);
  if (handle < 0 || thread == nullptr) return handle;
  MisuseNotes& notes = thread->notes;
  end_watches_from(*thread, thread->locals_top);
  const auto place = first_watch_from(*thread, slot);
  if (place != notes.watched_locals.end() && slot_of(*place) == slot) return *place;

  const os::InLibrary inside;
  const os::SavedErrno saved;
  handle |= static_cast<std::intptr_t>(Word{1} << 63 | Word{++notes.watches} << address_bits);
  if (slot < thread->locals_top) notes.watched_locals.insert(place, handle);
  cover_watched_locals(*thread);
  return handle;
}

Word abi::load_watched(std::intptr_t handle) noexcept {
  Word* const slot = slot_of(handle);
  if (MutatorThread* const thread = owner_if_current(slot)) {
    const auto watch = first_watch_from(*thread, slot);
    if (watch == thread->notes.watched_locals.end() || *watch != handle)
      os::fatal("a Handle outlived the Local that it borrows; keep a Root in its place");
  }
  return barriers::after_load<barriers::SlotKind::tagged>(slot, RootTable::load(slot));
}

}  // namespace tessera::inline v1
