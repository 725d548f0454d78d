#include "runtime/threads/roots/root_table.hpp"

#include <algorithm>
#include <utility>

namespace tessera::runtime {

static_assert(sizeof(RootChunk) == alignof(RootChunk));  // NOLINT(misc-redundant-expression)

Word* RootTable::acquire(RootChunk*& own) {
  const unsigned position = chunks.reserve(own, *this);
  store(&own->slots[position], 0);  // Before a scan can see the slot in use.
  chunks.occupy(*own, position);
  return &own->slots[position];
}

void RootTable::release(Word* slot) noexcept {
  RootChunk& chunk = *RootChunk::of(slot);
  RootTable& table = *chunk.table;
  const SlotMask bit = SlotMask{1} << (slot - chunk.slots.data());
  TESSERA_ASSERT("roots-are-released-once", (chunk.used() & bit) != 0);
  if (!table.any_released_) table.any_released_ = true;
  if (!table.scanning_) return table.chunks.release(chunk, bit);
  if (chunk.dying.fetch_or(bit) != 0) return;
  // If the scan has just ended, the next one frees it.
  chunk.next_dying = table.dying_;
  while (!table.dying_.compare_exchange_weak(chunk.next_dying, &chunk)) {
  }
}

void RootTable::begin_scan() {
  scanning_ = true;
  chunks.begin_pass();
}

void RootTable::end_scan() {
  scanning_ = false;
  for (RootChunk* next = dying_.exchange(nullptr); next != nullptr;) {
    RootChunk& chunk = *std::exchange(next, next->next_dying);
    chunks.release(chunk, chunk.dying.exchange(0));
  }
  chunks.end_pass();
}

void RootTable::for_each_foreign(const MutatorThread& thread,
                                 os::FunctionRef<void(Word&)> visit) const {
  const auto visit_run = [](void* visitor, Word* slots, std::size_t count) {
    for (Word& slot : std::span(slots, count)) (*static_cast<decltype(visit)*>(visitor))(slot);
  };
  for (const auto& [list, data] : thread.root_callbacks) list(data, visit_run, &visit);
  if (thread.compiled_exit != nullptr)
    code.for_each_root(static_cast<CompiledExit*>(thread.compiled_exit), visit);
}

bool RootTable::empty() const {
  return std::ranges::all_of(
      chunks.all(), [](const auto& chunk) { return (chunk->used() & ~chunk->dying) == 0; });
}

}  // namespace tessera::runtime
