// Reading an object's descriptor.
#pragma once

#include "runtime/collectors/marksweep/layout.hpp"

namespace tessera::runtime::marksweep {

/// Calls `on_words(os::Range)` for the parts of `memory` that the descriptor `word` says may hold
/// pointers, or `on_procedure(Word)` with a descriptor that names a procedure of the host's.
template <class OnWords, class OnProcedure>
void for_each_described(os::Range memory, Word word, OnWords&& on_words,
                        OnProcedure&& on_procedure) {
  using namespace descriptor;
  const auto on_word = [&](std::size_t number) {
    if (number < memory.bytes / word_bytes) on_words(memory.part(number * word_bytes, word_bytes));
  };
  while ((word & tag_mask) == per_object) {
    if (static_cast<std::intptr_t>(word) >= 0) {
      word = host_word(memory.begin + (word & ~tag_mask));
    } else {
      const Word type = host_word(memory.begin);
      word = type == 0 ? 0 : host_word(type - (word & ~tag_mask) - indirection_bias);
    }
  }
  if ((word & tag_mask) == length) {
    on_words(memory.part(0, std::min(word, memory.bytes) / word_bytes * word_bytes));
  } else if ((word & tag_mask) == bitmap) {
    for (word &= ~tag_mask; word != 0; word &= word - 1)
      on_word(63 - static_cast<unsigned>(std::countr_zero(word)));
  } else if (procedure_of(word) == long_bitmap) {
    const auto* const map = reinterpret_cast<const Word*>(argument_of(word));
    for (std::size_t first = 0; first < map[0]; first += 64) {
      for (Word bits = map[1 + first / 64]; bits != 0; bits &= bits - 1)
        on_word(first + static_cast<unsigned>(std::countr_zero(bits)));
    }
  } else if (procedure_of(word) == array) {
    const std::size_t stride = argument_of(word) * word_bytes;
    const std::size_t bytes = memory.bytes - 2 * word_bytes;
    const Word element = host_word(memory.begin + bytes);
    for (std::size_t at = 0; at + stride <= bytes; at += stride)
      for_each_described(memory.part(at, stride), element, on_words, on_procedure);
  } else {
    on_procedure(word);
  }
}

template <class OnWords, class OnProcedure>
void for_each_part(const Object& object, const Kind& kind, OnWords&& on_words,
                   OnProcedure&& on_procedure) {
  for_each_described({object.begin, object.bytes},
                     kind.descriptor + (kind.adds_size ? object.bytes : 0), on_words, on_procedure);
}

}  // namespace tessera::runtime::marksweep
