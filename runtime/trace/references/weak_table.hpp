#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/memory/address.hpp"
#include "runtime/threads/roots/chunk_table.hpp"
#include "tessera/detail/weak_abi.hpp"

namespace tessera::inline v1::abi {

/// A reference that is not strong. It lives outside the heap, so tracing never meets one.
struct WeakEntry {
  enum class Kind : std::uint8_t {
    unused,
    weak,       ///< With a value, an ephemeron.
    soft,       ///< Holds its key as an ephemeron holds its value, while memory allows.
    phantom,    ///< Its cleanup is queued when the key has gone for good.
    finalizer,  ///< Becomes `due` when the key is no longer strongly reachable.
    due,        ///< Holds its key until its cleanup has taken it.
  };

  // These three are read and written as relaxed atomics, like a Root.
  Word owner = 0;  ///< The managed object, if any, that this entry ends with.
  Word key = 0;
  Word value = 0;

  Cleanup* cleanup = nullptr;
  std::atomic<Kind> kind{Kind::unused};
  std::atomic<bool> cleared{false};  ///< The key may still be alive, but only for a finalizer.
  std::uint8_t position = 0;         ///< In its chunk.
  std::atomic<std::uint32_t> read_at{0};
};

}  // namespace tessera::inline v1::abi

namespace tessera::runtime {

using abi::WeakEntry;

struct WeakChunk : ChunkHeader<63> {
  WeakChunk();
  /// Waits for whoever has just emptied it.
  ~WeakChunk() { const std::scoped_lock lock(mutex); }

  static WeakChunk& of(WeakEntry& entry);
  static SlotMask bit(const WeakEntry& entry) { return SlotMask{1} << entry.position; }

  template <class Visit>
  void for_each(SlotMask mask, Visit&& visit) {
    for_each_bit(mask, [&](unsigned position) { visit(entries[position]); });
  }
  /// Calls `visit(Word&)` for each reference, in a pause.
  template <class Visit>
  void for_each_slot(Visit&& visit) {
    for_each(used(), [&](WeakEntry& entry) {
      for (Word* slot : {&entry.owner, &entry.key, &entry.value}) visit(*slot);
    });
  }

  std::atomic<SlotMask> young{0};    ///< Covers every entry with a young reference.
  std::mutex mutex;                  ///< Held to remove entries, and by a pass over them.
  std::array<SlotMask, 2> doomed{};  ///< Finalizers that each generation has last found to be due.
  std::array<WeakEntry, capacity> entries;
};

/// A heap's weak entries. Only a running thread adds one.
class WeakTable {
 public:
  /// Returns an unused entry from `own`, the calling thread's chunk.
  WeakEntry& reserve(WeakChunk*& own);
  void publish(WeakEntry& entry, WeakEntry::Kind kind, bool is_young);
  /// With the chunk's mutex.
  void remove(WeakChunk& chunk, SlotMask entries);

  /// Whether any finalizer has yet to start.
  [[nodiscard]] bool has_finalizers() const { return finalizers_ != 0; }
  [[nodiscard]] bool has_soft() const { return soft_ != 0; }

  ChunkTable<WeakChunk> chunks;

 private:
  std::atomic<std::size_t> finalizers_{0};
  std::atomic<std::size_t> soft_{0};
};

}  // namespace tessera::runtime
