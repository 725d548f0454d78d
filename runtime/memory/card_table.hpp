#pragma once

#include <cstdint>

#include "runtime/memory/side_table.hpp"
#include "tessera/barriers/thread_block.hpp"

namespace tessera::runtime {

inline constexpr std::size_t card_bytes = std::size_t{1} << barriers::card_shift;

enum class Card : std::uint8_t {
  clean = 0,
  dirty = barriers::dirty_card,  ///< May hold a reference that the collector must hear of.
};

/// A byte for each card of the heap. Accesses are relaxed: a card is handed from one thread to
/// another only by a safepoint, a handshake or the end of a parallel job.
class CardTable : public SideTable<std::uint8_t, barriers::card_shift> {
 public:
  using SideTable::SideTable;

  [[nodiscard]] Card get(Offset offset) const {
    return static_cast<Card>(__atomic_load_n(&(*this)[offset], __ATOMIC_RELAXED));
  }
  void set(Offset offset, Card card) const {
    __atomic_store_n(&(*this)[offset], static_cast<std::uint8_t>(card), __ATOMIC_RELAXED);
  }

  /// Every card that overlaps `heap`, which starts one. No other thread may be using them.
  void dirty(Interval heap) const {
    std::memset(&(*this)[heap.begin], barriers::dirty_card, divide_up(heap.bytes(), card_bytes));
  }

  /// The first card in [from, end) that is not clean, or a place at or after `end`. `from` starts
  /// a card.
  [[nodiscard]] Offset next_marked(Offset from, Offset end) const {
    using Eight [[gnu::may_alias]] = std::uint64_t;
    constexpr std::size_t eight_cards = sizeof(Eight) * card_bytes;
    while (from < end) {
      const std::size_t skipped = from.raw() % eight_cards;
      const auto* group = reinterpret_cast<const Eight*>(&(*this)[from - skipped]);
      const Eight cards = __atomic_load_n(group, __ATOMIC_RELAXED) >> skipped / card_bytes * 8;
      if (cards != 0) return from + static_cast<unsigned>(__builtin_ctzll(cards)) / 8 * card_bytes;
      from += eight_cards - skipped;
      // Most of a large table is clean, so skip it a cache line at a time.
      for (; from + 8 * eight_cards <= end; from += 8 * eight_cards) {
        group = reinterpret_cast<const Eight*>(&(*this)[from]);
        Eight any = 0;
#pragma GCC unroll 8
        for (std::size_t i = 0; i < 8; ++i) any |= __atomic_load_n(group + i, __ATOMIC_RELAXED);
        if (any != 0) break;
      }
    }
    return from;
  }

  /// What the store barrier adds to the shifted address of a slot in the view that starts at
  /// `view`.
  [[nodiscard]] Word biased_for(Address view) const {
    return reinterpret_cast<Word>(&(*this)[Offset()]) - (view.raw() >> barriers::card_shift);
  }
};

}  // namespace tessera::runtime
