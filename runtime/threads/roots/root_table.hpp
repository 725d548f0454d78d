#pragma once

#include <array>
#include <atomic>

#include "numa/topology.hpp"
#include "runtime/memory/address.hpp"
#include "runtime/threads/compiled/frames.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/threads/roots/chunk_table.hpp"
#include "runtime/threads/roots/embedded_roots.hpp"

namespace tessera::runtime {

class RootTable;

/// Slots for Roots. A chunk is aligned to its size, so a slot's address leads to it.
struct alignas(512) RootChunk : ChunkHeader<58> {
  explicit RootChunk(RootTable& owner) : table(&owner) {}
  static RootChunk* of(const Word* slot) {
    return reinterpret_cast<RootChunk*>(reinterpret_cast<Word>(slot) & ~(alignof(RootChunk) - 1));
  }

  template <class Visit>
  void for_each_root(Visit&& visit) {
    for_each_bit(used(), [&](unsigned position) { visit(slots[position]); });
  }

  std::atomic<SlotMask> dying{0};  ///< Released during a concurrent scan.
  RootChunk* next_dying = nullptr;
  RootTable* table;
  /// Of the thread that last stored here. Relaxed, since a wrong one costs only locality.
  std::atomic<numa::Cpu> cpu{};
  std::array<Word, capacity> slots{};
};

/// The slots of a heap's Roots and Pins. Only a running thread takes one, so the set cannot grow
/// during a pause. Any thread may free one at any time: that only sets a bit, and the collector
/// may harmlessly go on updating the slot.
class RootTable {
 public:
  /// Takes a null slot from `own`, the calling thread's chunk, replacing that when it is full.
  Word* acquire(RootChunk*& own);
  static void release(Word* slot) noexcept;
  [[nodiscard]] bool owns(const Word* slot) const { return RootChunk::of(slot)->table == this; }

  // Relaxed, as for a field.
  static Word load(const Word* slot) { return __atomic_load_n(slot, __ATOMIC_RELAXED); }
  static void store(Word* slot, Word value) { __atomic_store_n(slot, value, __ATOMIC_RELAXED); }

  /// In a pause: starts a scan beside the program. Until its end a released slot stays a root.
  /// That is the snapshot barrier for a thread that need not be attached.
  void begin_scan();
  void end_scan();

  /// Only in a pause.
  [[nodiscard]] bool empty() const;
  /// Whether any has been released since the last call.
  bool take_released() { return any_released_.exchange(false); }

  /// Visits a thread's roots apart from its Locals: those that its callbacks list, and those in its
  /// generated frames. The thread is stopped, or is the caller.
  void for_each_foreign(const MutatorThread& thread, os::FunctionRef<void(Word&)> visit) const;

  CodeRegistry code;
  ChunkTable<RootChunk> chunks;
  EmbeddedRoots embedded;

 private:
  std::atomic<bool> scanning_{false};
  std::atomic<bool> any_released_{false};
  std::atomic<RootChunk*> dying_{nullptr};  ///< A list of the chunks that have dying slots.
};

}  // namespace tessera::runtime
