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
    list_entries(
        object, bytes, [](std::uint8_t & entry, std::uint8_t value) __attribute__((always_inline)) {
          entry = value;
        });
  }

  /// For a filler that has been split from the end of another while threads call `covering`. They
  /// find one or the other.
  void record_while_read(Offset object, std::size_t bytes) const {
    list_entries(object, bytes, [](std::uint8_t& entry, std::uint8_t value) {
      __atomic_store_n(&entry, value, __ATOMIC_RELEASE);  // After the filler's header.
    });
  }

  [[nodiscard]] Offset covering(Offset card) const {
    TESSERA_ASSERT("starts-are-by-card", card == align_down(card));
    for (;;) {
      // Relaxed: the header is read at an address that depends on it.
      const std::size_t entry = __atomic_load_n(&(*this)[card], __ATOMIC_RELAXED);
      if (entry < card_words) return card - entry * word_bytes;
      card = card - (card_bytes << (entry - card_words));
    }
  }

 private:
  static constexpr std::size_t card_words = card_bytes / word_bytes;

  template <class Store>
  [[gnu::always_inline]] void list_entries(Offset object, std::size_t bytes, Store store) const {
    Offset card = align_up(object);
    const Offset end = object + bytes;
    if (card >= end) [[likely]] {
      return;
    }
    store((*this)[card], static_cast<std::uint8_t>((card - object) / word_bytes));
    for (std::size_t crossed = 1; (card += card_bytes) < end; ++crossed) {
      store((*this)[card], static_cast<std::uint8_t>(card_words + std::bit_width(crossed) - 1));
    }
  }
};

}  // namespace tessera::runtime
