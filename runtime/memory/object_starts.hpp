#pragma once

#include <bit>
#include <cstdint>

#include "runtime/memory/card_table.hpp"

namespace tessera::runtime {

/// Finds the object that covers the first word of a card, in an old region of small objects.
/// An entry below `card_words` counts words back to that object's start; `card_words` + n says to
/// look 2^n cards earlier.
class ObjectStarts : public SideTable<std::uint8_t, barriers::card_shift> {
 public:
  using SideTable::SideTable;

  /// Writes only the entries of cards whose first word the object covers, so objects can be
  /// recorded in any order and by several threads.
  [[gnu::always_inline]] void record(Offset object, std::size_t bytes) const {
    Offset card = align_up(object);
    const Offset end = object + bytes;
    if (card >= end) [[likely]] {
      return;
    }
    (*this)[card] = static_cast<std::uint8_t>((card - object) / word_bytes);
    for (std::size_t crossed = 1; (card += card_bytes) < end; ++crossed) {
      (*this)[card] = static_cast<std::uint8_t>(card_words + std::bit_width(crossed) - 1);
    }
  }

  [[nodiscard]] Offset covering(Offset card) const {
    TESSERA_ASSERT("starts-are-by-card", card == align_down(card));
    while ((*this)[card] >= card_words) card = card - (card_bytes << ((*this)[card] - card_words));
    return card - (*this)[card] * word_bytes;
  }

 private:
  static constexpr std::size_t card_words = card_bytes / word_bytes;
};

}  // namespace tessera::runtime
