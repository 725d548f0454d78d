#pragma once

#include "os/mapping.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Calls `visit(Word at, Word value)` for each aligned word of the host's memory in `range`. The
/// load is hidden from sanitizers: a stack has guard zones between its variables, and its thread
/// may be running.
template <class Visit>
[[gnu::always_inline]] inline void for_each_host_word(os::Range range, Visit&& visit) {
  const Word end = (range.begin + range.bytes) / word_bytes * word_bytes;
#pragma GCC unroll 4
  for (Word at = round_up(range.begin, word_bytes); at < end; at += word_bytes) {
    Word value = 0;
    asm volatile("{movq (%1), %0|mov %0, qword ptr [%1]}" : "=r"(value) : "r"(at));
    visit(at, value);
  }
}

/// The same, with an Address, for the words that point anywhere into a heap's views.
template <class Visit>
[[gnu::always_inline]] inline void for_each_heap_word(os::Range range, const Geometry& geometry,
                                                      Visit&& visit) {
  const Word fixed_bits = ~(geometry.colour_mask() | geometry.offset_mask);
  const Word base = geometry.base;
  for_each_host_word(
      range, [&](Word at, Word value) __attribute__((always_inline)) {
        if ((value & fixed_bits) == base) visit(at, Address(value));
      });
}

}  // namespace tessera::runtime
