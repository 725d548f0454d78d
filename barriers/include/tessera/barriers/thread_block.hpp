// What inline code knows about its thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tessera/barriers/pointer.hpp"

namespace tessera::inline v1::barriers {

/// Whether a collection could trace what a thread's constructors have made so far.
enum class Building : std::uint32_t { traceable, untraceable };

/// A word that nothing reads. Constructing it again tells GCC so, and emits no code.
struct Scratch {
  [[gnu::always_inline]] Scratch() noexcept {}  // NOLINT(modernize-use-equals-default)
  /// The global one is inlined too late for that.
  [[gnu::always_inline]] static void* operator new(std::size_t /*bytes*/, Scratch* place) {
    return place;
  }

  Building word;
};

/// One for each attached thread, `poll_distance` bytes below that thread's polling page.
struct ThreadBlock {
  Word top = 0;    ///< The allocation buffer is [top, limit).
  Word limit = 0;  ///< The runtime may zero it at any time, to bring the thread to a slow path.
  Word* locals_top = nullptr;           ///< The next free slot of the side stack of roots.
  std::atomic<std::uint32_t> flags{0};  ///< Not zero when a poll must call the runtime.
  void* compiled_exit = nullptr;        ///< Where generated code last entered the runtime.

  // For checked builds.
  std::uint64_t unmoved_since = 0;  ///< `calls` at the start of its NoMove scope, if it is in one.
  std::uint64_t calls = 0;          ///< Counts the calls that could have moved objects.
  Word constructing = 0;            ///< The object whose constructor is running.

  Word resume_at = 0;  ///< The instruction after the last poll of generated code's that trapped.

  // For constructors that wait.
  Building building = Building::traceable;
  Scratch scratch;

  // A value is an object of this heap's if these bits of it are those of the base.
  Word reference_bits = 0;
  Word reference_base = 0;

  Word unfinished = 0;  ///< A pretenured object whose constructor has yet to end.
};

inline constexpr std::size_t poll_distance = std::size_t{64} << 20;

/// Steers the barriers. The defaults are those of a thread that is not running in a heap: they
/// send every access to a slow path, which names the mistake.
struct BarrierMasks {
  Word bad = ~Word{0};       ///< A loaded reference with one of these bits must be healed.
  Word watched = ~Word{0};   ///< A slot whose address has one of these bits needs a store barrier.
  Word diverted = ~Word{0};  ///< With one of these too, `record_store` does the rest of it.
  Word remembered = 0;       ///< A stored reference with one of these bits dirties the slot's card.
  Word cards = 0;            ///< A watched slot's card is at cards + (slot >> card_shift).

  // For `record_store`.
  Word snapshot = 0;  ///< An overwritten reference with one of these bits is reported to marking.
  Word tracked = 0;   ///< A stored one dirties the card if its region has a remembered set.
};

inline constexpr unsigned card_shift = 9;
inline constexpr std::uint8_t dirty_card = 1;

/// The thread-local part. Only its own thread writes it, on entering or leaving a safe state.
struct ThreadContext {
  BarrierMasks masks;
  ThreadBlock* block = nullptr;  ///< Null unless the thread is running in a heap.
  Word ignored = 0;  ///< A value with one of these bits needs no more of the store barrier.
};

// The context is always addressed through %fs at the point of use. Left to itself the compiler
// may keep the thread pointer in a register, which is wrong once a fiber resumes on another thread.
// Assembly is written as {AT&T|Intel}, of which the compiler takes the one that -masm names.
[[gnu::always_inline]] inline Word context_offset() noexcept {
  Word offset = 0;
  asm("{movq tessera_context_v1@gottpoff(%%rip), %0|"
      "mov %0, qword ptr [rip + tessera_context_v1@gottpoff]}"
      : "=r"(offset));
  return offset;
}

#if defined(__PIC__) && !defined(__PIE__)
// A module that `dlopen` loads would bind to a definition of its own, and not share the library's.
extern "C"
    [[gnu::visibility("default"),
      gnu::tls_model("initial-exec")]] constinit thread_local ThreadContext tessera_context_v1;

#define TESSERA_CONTEXT_ATT "%%fs:%c[member](%[context])"
#define TESSERA_CONTEXT_INTEL "qword ptr fs:[%[context] + %c[member]]"
#define TESSERA_CONTEXT_INPUTS(offset) [member] "i"(offset), [context] "r"(context_offset())
#else
// A program defines it, so that its offset is a constant.
extern "C" {
[[gnu::used, gnu::visibility("default"),
  gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadContext tessera_context_v1;
}

#define TESSERA_CONTEXT_ATT "%%fs:tessera_context_v1@tpoff+%c[member]"
#define TESSERA_CONTEXT_INTEL "qword ptr fs:[tessera_context_v1@tpoff + %c[member]]"
#define TESSERA_CONTEXT_INPUTS(offset) [member] "i"(offset)
#endif

template <std::size_t member>
[[gnu::always_inline]] inline Word context_word() noexcept {
  Word value = 0;
  asm volatile("{movq " TESSERA_CONTEXT_ATT ", %0|mov %0, " TESSERA_CONTEXT_INTEL "}"
               : "=r"(value)
               : TESSERA_CONTEXT_INPUTS(member));
  return value;
}

template <std::size_t member>
[[gnu::always_inline]] inline bool context_test(Word value) noexcept {
#ifdef __clang__
  // It takes volatile assembly to write to all of memory, and would then merge no loads.
  return (*reinterpret_cast<const volatile Word __seg_fs*>(context_offset() + member) & value) != 0;
#else
  bool any = false;
  asm volatile("{testq %1, " TESSERA_CONTEXT_ATT "|test " TESSERA_CONTEXT_INTEL ", %1}"
               : "=@ccnz"(any)
               : "er"(value), TESSERA_CONTEXT_INPUTS(member));
  return any;
#endif
}

/// The compiler is not told of the store, since a byte may alias anything that it has in a
/// register.
[[gnu::always_inline]] inline void mark_card(Word slot) noexcept {
  Word card = slot >> card_shift;
  asm volatile("{addq " TESSERA_CONTEXT_ATT ", %0|add %0, " TESSERA_CONTEXT_INTEL
               "}\n\t{movb %[dirty], (%0)|mov byte ptr [%0], %[dirty]}"
               : "+r"(card)
               : [dirty] "i"(dirty_card), TESSERA_CONTEXT_INPUTS(offsetof(BarrierMasks, cards))
               : "cc");
}

#undef TESSERA_CONTEXT_ATT
#undef TESSERA_CONTEXT_INTEL
#undef TESSERA_CONTEXT_INPUTS

static_assert(offsetof(ThreadContext, masks) == 0);

inline ThreadBlock* current_block() noexcept {
  return reinterpret_cast<ThreadBlock*>(context_word<offsetof(ThreadContext, block)>());
}

}  // namespace tessera::inline v1::barriers
