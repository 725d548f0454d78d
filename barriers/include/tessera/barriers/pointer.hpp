// A reference is an ordinary address in one of the heap's views:
//
//      63        n+4   n+3    n+2     n+1       n      n-1          3  2   0
//     +-------------+------+------+--------+--------+----------------+------+
//     |  heap base  | old1 | old0 | young1 | young0 |     offset     | 000  |
//     +-------------+------+------+--------+--------+----------------+------+
//
// Exactly one colour bit is set. With none set the address lies in the plain view, which serves
// pinned objects. The base and n are chosen when the heap starts. A reference points at its
// object's header; null is zero; a word with any of the low 3 or top 16 bits set is an immediate.
#pragma once

#include <cstddef>
#include <cstdint>

#if !defined(__linux__) || !defined(__x86_64__)
#error "Tessera runs on x86-64 Linux"
#endif

#if defined(__SANITIZE_THREAD__)
#define TESSERA_SINGLE_VIEW 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TESSERA_SINGLE_VIEW 1
#endif
#endif

namespace tessera::inline v1::barriers {

using Word = std::uintptr_t;

inline constexpr std::size_t word_bytes = sizeof(Word);
inline constexpr Word immediate_mask = 0xFFFF'0000'0000'0007;

/// ThreadSanitizer knows memory by its virtual address, so under it every access goes through
/// the plain view, and n is fixed so that the colour can be removed with a constant.
#ifdef TESSERA_SINGLE_VIEW
inline constexpr bool single_view = true;
#else
inline constexpr bool single_view = false;
#endif
inline constexpr unsigned single_view_offset_bits = 34;

template <class T>
[[gnu::always_inline]] inline T* dereference(Word pointer) noexcept {
  if constexpr (single_view) pointer &= ~(Word{0xF} << single_view_offset_bits);
  return reinterpret_cast<T*>(pointer);
}

/// What follows an object's header, as the program is given it.
///
/// In a loop over two objects, GCC may keep a pointer into one and only its distance from the
/// other, which no scan would find. It does not if it takes them for two objects, as it does the
/// results of this built-in function, but not integers that have been cast.
template <class T>
[[gnu::always_inline]] inline T* body_of(Word object) noexcept {
  void* body = dereference<void>(object + word_bytes);
#ifndef __clang__
  body = __builtin_assume_aligned(body, word_bytes);
#endif
  return static_cast<T*>(body);
}

constexpr bool is_immediate(Word value) noexcept { return (value & immediate_mask) != 0; }

constexpr std::size_t round_to_words(std::size_t bytes) noexcept {
  return (bytes + word_bytes - 1) & ~(word_bytes - 1);
}

}  // namespace tessera::inline v1::barriers
