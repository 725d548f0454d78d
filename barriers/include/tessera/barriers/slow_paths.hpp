// Every way in which the inline paths reach the runtime.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "tessera/barriers/thread_block.hpp"

namespace tessera::inline v1::barriers {

/// What allocation needs to know about a type. Until the type is registered its size fits no
/// buffer, so the fast path needs no test of its own for a first use, nor for pretenuring.
struct TypeKey {
  static constexpr std::size_t unregistered = std::size_t{1} << 62;
  static constexpr std::size_t pretenured = std::size_t{1} << 61;  ///< Added while some heap asks.

  mutable std::atomic<std::size_t> bytes{unregistered};  ///< Without the tail. Publishes `header`.
  Word header = 0;
};

/// The initialising stores of an object up to this size need no barrier. It is born young, or else
/// comes from `allocate_old`.
inline constexpr std::size_t always_young_bytes = std::size_t{32} << 10;

/// Whether the caller tries `allocate_old` before `allocate_slow`.
enum class Birth : bool { young, either };

/// Returns an object of a pretenured type with its header and length set, or zero. It reaches no
/// safepoint. The caller initialises it, and then calls `finish_old`.
Word allocate_old(ThreadBlock& block, const TypeKey& type, std::size_t length) noexcept;

[[gnu::always_inline]] inline void finish_old(ThreadBlock& block) noexcept {
  // A marking may meet the object. It reads the header first.
  if constexpr (single_view)
    __atomic_fetch_or(dereference<Word>(block.unfinished), 0, __ATOMIC_RELEASE);
  block.unfinished = 0;
}

/// Returns an object with its header and length set, or zero when memory has run out. May collect;
/// `roots` are kept alive and updated. Only an object over `always_young_bytes` comes zeroed.
Word allocate_slow(ThreadBlock& block, const TypeKey& type, std::size_t length,
                   std::span<Word> roots, Birth birth);

/// Takes the place of the store barrier for initialising stores to [begin, end) of one object.
void remember_initialised(const void* begin, const void* end) noexcept;

/// Returns the good form of `value`, which was loaded from `slot`. It writes that back, and may
/// move the object, but changes nothing that its caller could have seen. So it is declared pure,
/// which lets the compiler keep what it knows of memory across a load barrier.
[[gnu::cold, gnu::pure]] Word heal(Word* slot, Word value) noexcept;

/// The store barrier while the collector needs more than cards. It comes before its store, and
/// reads the slot only if it must, since that may miss the cache.
void record_store(Word slot, Word value) noexcept;

/// The address of `slot` in the view that its object is known by; for single-view builds.
/// Zero if it is outside the heap.
Word coloured_slot(const Word* slot) noexcept;

[[gnu::cold]] void poll_trapped(ThreadBlock& block) noexcept;
[[gnu::cold]] void poll_slow(ThreadBlock& block) noexcept;

/// Polls the flag with `object` as a root, and returns where that object then is.
Word poll_holding(ThreadBlock& block, Word object) noexcept;

}  // namespace tessera::inline v1::barriers
