#include "runtime/trace/references/weak_table.hpp"

#include "runtime/threads/roots/root_table.hpp"

namespace tessera::runtime {

WeakChunk::WeakChunk() {
  for (std::size_t i = 0; i < entries.size(); ++i)
    entries[i].position = static_cast<std::uint8_t>(i);
}

WeakChunk& WeakChunk::of(WeakEntry& entry) {
  // The entries come last, and leave no padding.
  auto* const end = reinterpret_cast<std::byte*>(&entry + (capacity - entry.position));
  return *reinterpret_cast<WeakChunk*>(end - sizeof(WeakChunk));
}

WeakEntry& WeakTable::reserve(WeakChunk*& own) {
  const unsigned position = chunks.reserve(own);
  return own->entries[position];
}

void WeakTable::publish(WeakEntry& entry, WeakEntry::Kind kind, bool is_young) {
  if (kind == WeakEntry::Kind::finalizer) ++finalizers_;
  if (kind == WeakEntry::Kind::soft) ++soft_;
  entry.kind.store(kind, std::memory_order_release);  // Pairs with a pass's first load of it.
  WeakChunk& chunk = WeakChunk::of(entry);
  chunks.occupy(chunk, entry.position);
  if (!is_young) return;
  chunk.young |= WeakChunk::bit(entry);
  chunks.note_young(chunk);
}

void WeakTable::remove(WeakChunk& chunk, SlotMask entries) {
  std::size_t finalizers = 0;
  std::size_t soft = 0;
  chunk.for_each(entries, [&](WeakEntry& entry) {
    using Kind = WeakEntry::Kind;
    const Kind kind = entry.kind;
    finalizers += kind == Kind::finalizer || kind == Kind::due ? 1 : 0;
    soft += kind == Kind::soft ? 1 : 0;
    // Relaxed: the release publishes these to the entry's next user.
    entry.kind.store(Kind::unused, std::memory_order_relaxed);
    entry.cleared.store(false, std::memory_order_relaxed);
    for (Word* slot : {&entry.owner, &entry.key, &entry.value}) RootTable::store(slot, 0);
    entry.cleanup = nullptr;
  });
  if (finalizers != 0) finalizers_ -= finalizers;
  if (soft != 0) soft_ -= soft;
  chunk.young &= ~entries;
  chunks.release(chunk, entries);
}

}  // namespace tessera::runtime
