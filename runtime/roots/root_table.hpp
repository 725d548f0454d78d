#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <span>

#include "numa/topology.hpp"
#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"
#include "runtime/roots/embedded_roots.hpp"

namespace tessera::runtime {

class RootTable;

/// Slots for Roots. A chunk is aligned to its size, so a slot's address leads to it.
struct alignas(512) RootChunk : os::Metadata {
  static constexpr std::size_t capacity = 59;
  static constexpr std::uint64_t all_free = (std::uint64_t{1} << capacity) - 1;

  /// Set when the chunk was full and its thread moved on. Whoever frees a slot then lists it again.
  static constexpr std::uint64_t abandoned = std::uint64_t{1} << 63;

  explicit RootChunk(RootTable& owner) : table(&owner) {}

  static RootChunk* of(const Word* slot) {
    return reinterpret_cast<RootChunk*>(reinterpret_cast<Word>(slot) & ~(alignof(RootChunk) - 1));
  }

  template <class Visit>
  void for_each_root(Visit&& visit) {
    for (std::uint64_t used = ~free.load() & all_free; used != 0; used &= used - 1) {
      visit(slots[static_cast<unsigned>(std::countr_zero(used))]);
    }
  }

  std::atomic<std::uint64_t> free{all_free};
  std::atomic<std::uint64_t> dying{0};  ///< Released during a concurrent scan.
  RootTable* table;
  RootChunk* next_listed = nullptr;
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

  /// In a pause: starts a scan beside the program, and returns the number of chunks that it covers.
  /// Until its end a released slot stays a root. That is the snapshot barrier for a thread that
  /// need not be attached.
  std::size_t begin_scan();
  void end_scan();
  [[nodiscard]] RootChunk& chunk(std::size_t number);

  /// Only in a pause.
  [[nodiscard]] std::span<const std::unique_ptr<RootChunk>> chunks() const { return chunks_; }

  [[nodiscard]] bool empty() const;

  EmbeddedRoots embedded;

 private:
  RootChunk* take_chunk();
  static void free_slots(RootChunk& chunk, std::uint64_t slots) noexcept;

  std::atomic<bool> scanning_{false};
  std::atomic<bool> any_dying_{false};
  std::mutex mutex_;
  os::Vector<std::unique_ptr<RootChunk>> chunks_;
  RootChunk* listed_ = nullptr;  ///< Chunks with a free slot and no thread.
};

}  // namespace tessera::runtime
