#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>

#include "os/metadata.hpp"
#include "runtime/heap/address.hpp"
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

struct WeakChunk : os::Metadata {
  using Mask = std::uint64_t;

  WeakChunk();
  static WeakChunk& of(WeakEntry& entry) {
    return *reinterpret_cast<WeakChunk*>(&entry - entry.position);
  }
  static Mask bit(const WeakEntry& entry) { return Mask{1} << entry.position; }

  template <class Visit>
  void for_each(Mask mask, Visit&& visit) {
    for (; mask != 0; mask &= mask - 1)
      visit(entries[static_cast<unsigned>(std::countr_zero(mask))]);
  }

  std::array<WeakEntry, 64> entries;
  std::atomic<Mask> used{0};
  std::atomic<Mask> young{0};       ///< Covers every entry with a young reference.
  std::atomic<bool> claimed{true};  ///< By a thread that fills it, or by the list of open chunks.
  WeakChunk* next_open = nullptr;

  std::mutex mutex;              ///< Held to remove entries, and by a pass over them.
  std::array<Mask, 2> doomed{};  ///< Finalizers that each generation has last found to be due.
};

/// A heap's weak entries. Only a running thread adds one.
class WeakTable {
 public:
  /// Returns an unused entry from `own`, the calling thread's chunk, replacing that when it is
  /// full.
  WeakEntry& reserve(WeakChunk*& own);
  void publish(WeakEntry& entry, WeakEntry::Kind kind, bool is_young);
  /// With its chunk's mutex.
  void remove(WeakEntry& entry);

  [[nodiscard]] std::size_t chunks() const { return count_; }
  [[nodiscard]] WeakChunk& chunk(std::size_t number);

  /// Calls `visit(Word&)` for each reference in a chunk, in a pause.
  template <class Visit>
  void for_each_slot(std::size_t number, Visit&& visit) {
    WeakChunk& each = chunk(number);
    each.for_each(each.used, [&](WeakEntry& entry) {
      for (Word* slot : {&entry.owner, &entry.key, &entry.value}) visit(*slot);
    });
  }

  std::atomic<bool> may_have_young{false};
  // Whether there has ever been one.
  std::atomic<bool> has_finalizers{false};
  std::atomic<bool> has_soft{false};

 private:
  void reopen(WeakChunk& chunk);

  std::mutex mutex_;
  os::Vector<std::unique_ptr<WeakChunk>> chunks_;
  std::atomic<std::size_t> count_{0};
  WeakChunk* open_ = nullptr;
};

/// Spares the cache line when the flag is up already.
inline void raise(std::atomic<bool>& flag) {
  if (!flag) flag = true;
}

}  // namespace tessera::runtime
