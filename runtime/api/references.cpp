// The slow paths behind Roots and Pins. None of them reaches a safepoint, unless its thread is to
// be preempted.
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
