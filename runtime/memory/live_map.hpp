#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/memory/side_table.hpp"

namespace tessera::runtime {

/// The mark bitmap: a bit for every word of every marked object, so that gaps and amounts of live
/// data can be read without touching the heap. A large object has only its first bit set.
/// Accesses are relaxed: a bit says who scans an object, and publishes nothing.
class LiveMap : public SideTable<std::uint64_t, 9> {
 public:
  using SideTable::SideTable;

  [[nodiscard]] bool is_marked(Offset offset) const {
    return (bits(offset) >> bit(offset) & 1) != 0;
  }

  /// Returns false if the object was marked already. `shared` says that others may be marking.
  template <bool shared>
  [[gnu::always_inline]] bool try_mark(Offset object, std::size_t bytes) const {
    TESSERA_ASSERT("objects-are-aligned", object.raw() % word_bytes == 0);
    std::uint64_t* entry = &(*this)[object];
    const unsigned first = bit(object);
    const std::size_t end = first + bytes / word_bytes;
    const std::uint64_t mask = (end < 64 ? below(end) : all) & all << first;
    std::uint64_t seen = __atomic_load_n(entry, __ATOMIC_RELAXED);
    do {
      if ((seen & mask) != 0) return false;
      if constexpr (!shared) __atomic_store_n(entry, seen | mask, __ATOMIC_RELAXED);
    } while (shared && !__atomic_compare_exchange_n(entry, &seen, seen | mask, true,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    if (end > 64) {
      std::size_t left = end - 64;
      for (++entry; left >= 64; left -= 64) __atomic_store_n(entry++, all, __ATOMIC_RELAXED);
      if (left != 0) {
        if constexpr (shared) {
          __atomic_fetch_or(entry, below(left), __ATOMIC_RELAXED);
        } else {
          __atomic_store_n(entry, *entry | below(left), __ATOMIC_RELAXED);
        }
      }
    }
    return true;
  }

  /// Marks whole objects, of which some may be marked already. Returns the bytes that were not.
  [[nodiscard]] std::size_t mark_rest(Interval objects) const {
    std::size_t bytes = 0;
    for (Offset at = objects.begin; at < objects.end; at = align_down(at) + covers) {
      const bool ends_here = objects.end < align_down(at) + covers;
      const std::uint64_t mask = (ends_here ? below(bit(objects.end)) : all) & all << bit(at);
      const std::uint64_t fresh = mask & ~bits(at);
      __atomic_fetch_or(&(*this)[at], fresh, __ATOMIC_RELAXED);
      bytes += fresh == mask ? std::min(objects.end, align_down(at) + covers) - at : count(fresh);
    }
    return bytes;
  }

  [[nodiscard]] Offset next_marked(Offset from, Offset end) const { return next(from, end, 0); }
  [[nodiscard]] Offset next_unmarked(Offset from, Offset end) const { return next(from, end, all); }

  /// Calls `visit(Interval)` for each longest run of marked words in `within`.
  template <class Visit>
  [[gnu::always_inline]] void for_each_run(Interval within, Visit&& visit) const {
    for (Offset at = next_marked(within.begin, within.end); at < within.end;) {
      const Offset end = next_unmarked(at, within.end);
      visit(Interval{at, end});
      at = next_marked(end, within.end);
    }
  }

  /// The marked bytes in the entry that holds `offset`: all of them, or those before `offset`.
  [[nodiscard]] std::size_t marked_in_entry(Offset offset) const { return count(bits(offset)); }
  [[nodiscard]] std::size_t marked_before(Offset offset) const {
    return count(bits(offset) & below(bit(offset)));
  }

 private:
  static constexpr std::uint64_t all = ~std::uint64_t{0};

  static unsigned bit(Offset offset) { return offset.raw() / word_bytes % 64; }
  static std::uint64_t below(std::size_t position) { return (std::uint64_t{1} << position) - 1; }
  static std::size_t count(std::uint64_t set) {
    return static_cast<unsigned>(std::popcount(set)) * word_bytes;
  }

  [[nodiscard]] std::uint64_t bits(Offset offset) const {
    return __atomic_load_n(&(*this)[offset], __ATOMIC_RELAXED);
  }

  [[nodiscard]] Offset next(Offset from, Offset end, std::uint64_t invert) const {
    for (; from < end; from = align_down(from) + covers) {
      if (const std::uint64_t found = (bits(from) ^ invert) >> bit(from); found != 0) {
        return std::min(end, from + static_cast<unsigned>(std::countr_zero(found)) * word_bytes);
      }
    }
    return end;
  }
};

}  // namespace tessera::runtime
