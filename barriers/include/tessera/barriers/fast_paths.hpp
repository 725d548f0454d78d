// The inline paths: load, store, allocate and poll. Only the last two can reach a safepoint.
//
// Collector threads use slots concurrently, so an access is one instruction that the compiler
// cannot split or repeat, but for the loads that plain_loads.h describes. Those threads synchronise
// with a mutator through its safepoint state, not through slots.
//
// Preemption relies on each path beginning with a test of the thread's masks or limit in memory,
// and on there being no loop between that test and the path's last store. See Tripwire. So each
// store has a test of its own, which is also what keeps it right after any wait.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tessera/barriers/build.hpp"
#include "tessera/barriers/plain_loads.h"
#include "tessera/barriers/slow_paths.hpp"
#include "tessera/barriers/thread_block.hpp"

namespace tessera::inline v1::barriers {

/// Whether a slot may hold an immediate, whose bits must not be mistaken for a colour.
enum class SlotKind : bool { reference, tagged };

template <SlotKind kind, std::size_t mask>
[[gnu::always_inline]] inline bool has_colour(Word value) noexcept {
  return (kind == SlotKind::reference || !is_immediate(value)) && context_test<mask>(value);
}

/// The load barrier, for a `value` just read from `slot`.
template <SlotKind kind, Build build = Build{}>
[[gnu::always_inline]] inline Word after_load(Word* slot, Word value) noexcept {
  if (!build.load) return value;
  if (has_colour<kind, offsetof(BarrierMasks, bad)>(value)) [[unlikely]] {
    count<build>(Path::load_slow);
    return heal(slot, value);
  }
  count<build>(Path::load_fast);
  return value;
}

/// Reads the slot exactly once, so another thread may be storing to it.
template <SlotKind kind, int order = __ATOMIC_RELAXED, Build build = Build{}>
[[gnu::always_inline]] inline Word load_once(Word* slot) noexcept {
  if constexpr (order != __ATOMIC_RELAXED || single_view) {
    // An object that another thread has moved is reached by a dependent load, which is enough for
    // the processor but not for ThreadSanitizer.
    return after_load<kind, build>(
        slot, __atomic_load_n(slot, order == __ATOMIC_RELAXED ? __ATOMIC_ACQUIRE : order));
  } else {
    // After an atomic load, even a relaxed one, GCC reloads everything that it had in registers.
    return after_load<kind, build>(slot, *static_cast<volatile Word*>(slot));
  }
}

template <SlotKind kind, int order = __ATOMIC_RELAXED, Build build = Build{}>
[[gnu::always_inline]] inline Word load(Word* slot) noexcept {
  if constexpr (order != __ATOMIC_RELAXED || (single_view && build.shares_slots())) {
    return load_once<kind, order, build>(slot);
  } else if constexpr (build.load) {
    if (tessera_detail_loads_are_plain()) [[likely]] {
      count<build>(Path::load_fast);
      return *slot;
    }
    return load_once<kind, order, build>(slot);
  } else {
    return *slot;
  }
}

/// The store barrier. It needs no fence: no safepoint separates it from its store, and the
/// collector takes cards and snapshot buffers from a thread only at a safepoint or a handshake.
template <SlotKind kind, Build build = Build{}>
[[gnu::always_inline]] inline void on_store(Word* slot, Word value) noexcept {
  if (!build.card && !build.snapshot) return;
  const Word address = single_view ? coloured_slot(slot) : reinterpret_cast<Word>(slot);
  if (!context_test<offsetof(BarrierMasks, watched)>(address))
    return count<build>(Path::store_fast);
  // Null has no bit to be ignored by, but needs no more than an immediate does.
  const bool is_null = __builtin_constant_p(value) && value == 0;
  if (context_test<offsetof(ThreadContext, ignored)>(is_null ? 1 : value))
    return count<build>(Path::store_medium);
  if (build.snapshot && context_test<offsetof(BarrierMasks, diverted)>(address)) [[unlikely]] {
    count<build>(Path::store_slow);
    return record_store(address, value);
  }
  count<build>(Path::store_medium);
  if (build.card && !is_null && has_colour<kind, offsetof(BarrierMasks, remembered)>(value)) {
    count<build>(Path::card_mark);
    mark_card(address);
  }
}

template <SlotKind kind, int order = __ATOMIC_RELAXED, Build build = Build{}>
[[gnu::always_inline]] inline void store(Word* slot, Word value) noexcept {
  on_store<kind, build>(slot, value);
  if constexpr (order == __ATOMIC_RELAXED && !build.shares_slots()) {
    *slot = value;
  } else if constexpr (order == __ATOMIC_RELAXED && !single_view) {
    *static_cast<volatile Word*>(slot) = value;  // As in `load_once`.
  } else {
    __atomic_store_n(slot, value, order);
  }
}

/// Keeps the compiler from putting off a store until after a loop. It emits no code.
[[gnu::always_inline]] inline void complete_store(const Word& stored) noexcept {
  asm volatile("" : : "m"(stored));
}

/// Takes room for an object with a tail of `tail_bytes` from the buffer and writes its header.
[[gnu::always_inline]] inline bool try_allocate(ThreadBlock& block, const TypeKey& type,
                                                std::size_t tail_bytes, Word& object) noexcept {
  // Pairs with the release that registers the type.
  const std::size_t bytes = type.bytes.load(std::memory_order_acquire) + tail_bytes;
  object = block.top;
  const Word end = object + bytes;
  // Other threads may zero the limit, and an atomic load would cost an instruction of its own.
  bool full = false;
  asm volatile("{cmpq %2, %1|cmp %1, %2}" : "=@cca"(full) : "r"(end), "m"(block.limit));
  if (full) [[unlikely]] {
    return false;
  }
  block.top = end;
  *dereference<Word>(object) = type.header;
  complete_store(block.top);
  complete_store(*dereference<Word>(object));
  return true;
}

// In Intel's syntax Clang takes no difference of labels as an operand, and GCC's assembler gives no
// name to one that spans sections.
#ifdef __clang__
#define TESSERA_POLL_INTEL \
  ".set .Ldistance%=, %l[trapped] - 1f\n\ttest dword ptr [%0 + %c1], offset .Ldistance%="
#else
#define TESSERA_POLL_INTEL "test dword ptr [%0 + %c1], offset %l[trapped] - 1f"
#endif

/// One load, which faults when the runtime wants this thread. Its immediate is the distance to its
/// slow path, and the fault handler does nothing but resume the thread there. So the compiler sees
/// a rarely taken branch, and the runtime never waits or works on a signal stack.
/// When this returns true the thread calls `poll_trapped`.
[[gnu::always_inline]] inline bool poll_page(ThreadBlock& block) noexcept {
  asm goto("{testl $%l[trapped] - 1f, %c1(%0)|" TESSERA_POLL_INTEL "}\n1:"
           :
           : "r"(&block), "i"(poll_distance)
           : "cc"
           : trapped);
  return false;
trapped:
  return true;
}

#undef TESSERA_POLL_INTEL

/// The poll for code that must not take signals. When it returns true the thread calls `poll_slow`,
/// which reads the flags again with the ordering that it needs.
[[gnu::always_inline]] inline bool poll_flag(ThreadBlock& block) noexcept {
  return block.flags.load(std::memory_order_relaxed) != 0;
}

}  // namespace tessera::inline v1::barriers
