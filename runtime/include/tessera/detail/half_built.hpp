// A constructor may wait or throw, and so a collection can find an object that is half built. These
// scopes surround a constructor. If it calls nothing that the compiler cannot see, every store that
// they make is dead, and they cost nothing.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tessera/barriers/thread_block.hpp"
#include "tessera/detail/layout.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

/// Keeps the thread from being stopped in a wait, if `applies`.
template <bool applies>
class Untraceable {
 public:
  [[gnu::always_inline]] explicit Untraceable(barriers::ThreadBlock& block) noexcept
      : block_(block) {
    if constexpr (applies) block_.building = barriers::Building::untraceable;
  }
  Untraceable(const Untraceable&) = delete;
  Untraceable& operator=(const Untraceable&) = delete;
  [[gnu::always_inline]] ~Untraceable() {
    if constexpr (applies) block_.building = barriers::Building::traceable;
  }

 private:
  barriers::ThreadBlock& block_;
};

template <class T>
[[gnu::always_inline]] inline void clear_slots(std::byte* place) noexcept;

template <class T, class Member, class Base>
[[gnu::always_inline]] inline void clear_member(std::byte* place, Member Base::*member) noexcept {
  clear_slots<std::remove_cv_t<Member>>(
      place + std::bit_cast<std::size_t>(static_cast<Member T::*>(member)));
}

template <class T, std::size_t... index>
[[gnu::always_inline]] inline void clear_members(std::byte* place,
                                                 std::index_sequence<index...>) noexcept {
  (clear_member<T>(place, std::get<index>(T::fields.members)), ...);
}

template <class T>
[[gnu::always_inline]] inline void clear_slots([[maybe_unused]] std::byte* place) noexcept {
  if constexpr (Slot<T>) {
    *reinterpret_cast<barriers::Word*>(place) = 0;
  } else if constexpr (Repeats<T> && has_slots<T>()) {
    __builtin_memset(place, 0, sizeof(T));
  } else if constexpr (has_slots<T>()) {
    clear_members<T>(place,
                     std::make_index_sequence<std::tuple_size_v<decltype(T::fields.members)>>());
  }
}

/// For elements whose constructors may throw, and leave the rest to a stale word on the stack.
template <class E>
inline void clear_elements(E* elements, std::size_t count) noexcept {
  __builtin_memset(static_cast<void*>(elements), 0, count * sizeof(E));
  asm volatile("" : : : "memory");  // See `drops_earlier_stores`.
}

/// GCC drops what was stored in an object before its constructor began. So the nulls are made an
/// input of a store to the block, which lives only if the constructor makes a call.
#ifdef __clang__
inline constexpr bool drops_earlier_stores = false;
#else
inline constexpr bool drops_earlier_stores = true;
#endif

/// Has the slots of a T be null until its constructor sets them.
template <class T>
[[gnu::always_inline]] inline void before_constructor(barriers::ThreadBlock& block,
                                                      void* place) noexcept {
  clear_slots<T>(static_cast<std::byte*>(place));
  if constexpr (has_slots<T>() && drops_earlier_stores) {
    barriers::Building any{};
    asm("" : "=r"(any) : "m"(*static_cast<const std::array<std::byte, sizeof(T)>*>(place)));
    block.scratch.word = any;
  }
}

template <class T>
[[gnu::always_inline]] inline void after_constructor(barriers::ThreadBlock& block) noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): it allocates nothing
  if constexpr (has_slots<T>() && drops_earlier_stores) new (&block.scratch) barriers::Scratch;
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
