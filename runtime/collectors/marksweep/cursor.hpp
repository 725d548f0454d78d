// Thread-local allocation. A thread can be stopped at any instruction here, so the order of each
// step matters: see `cursor-keeps-its-slots` in docs/marksweep.md.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "os/metadata.hpp"
#include "runtime/collectors/marksweep/layout.hpp"

namespace tessera::runtime::marksweep {

/// Keeps the compiler from moving memory accesses past the point where a signal may come.
[[gnu::always_inline]] inline void signal_fence() { asm volatile("" : : : "memory"); }

/// Filling the last few slots among old objects is not worth a write fault and their rescan.
constexpr bool is_worth_filling(std::size_t free, std::size_t slots) { return 4 * free >= slots; }

/// The slots of a group that a cursor would take.
inline std::uint64_t usable_slots(const Bits& bits, std::uint64_t slots) {
  const std::uint64_t free = ~racy_load(bits.allocated) & slots;
  return is_worth_filling(static_cast<unsigned>(std::popcount(free)),
                          static_cast<unsigned>(std::popcount(slots)))
             ? free
             : 0;
}

/// Hands out the free slots of a span that it owns, a group of 64 at a time.
struct Cursor {
  /// Null if the group is used up.
  [[gnu::always_inline]] void* take() {
    const std::uint64_t left = free;
    if (left == 0) [[unlikely]] {
      return nullptr;
    }
    Word object = base + Word{bytes} * static_cast<unsigned>(std::countr_zero(left));
    asm volatile("" : "+r"(object) : : "memory");  // It is in a register before its bit goes.
    free = left & (left - 1);
    signal_fence();
    if (object == 0) __builtin_unreachable();
    return reinterpret_cast<void*>(object);
  }

  /// Takes back an object that is in the present group, and returns false for any other.
  bool take_back(const Object& object) {
    if (object.page.span != span || object.begin - base >= 64 * Word{bytes}) return false;
    if (object.page.scan != Scan::none) std::memset(object.data(), 0, bytes);
    signal_fence();
    free |= object.bit;
    asm volatile("" : : "r"(object.begin) : "memory");
    return true;
  }

  /// Moves to the span's next group that has room, or returns false. It needs no lock.
  bool advance(const Layout& layout) {
    if (span == 0) return false;
    const Shape shape = shape_of(size);
    while (next_group < shape.groups()) {
      const std::size_t group = next_group++;
      Bits& bits = layout.bits_of(span)[group];
      const std::uint64_t slots = usable_slots(bits, shape.slots_in(group));
      base = layout.address_of(span) + 64 * group * bytes;
      if (slots == 0) continue;
      clears ? clear(slots) : prefetch();
      signal_fence();
      free = slots;
      std::atomic_ref(bits.allocated).fetch_or(slots);
      return true;
    }
    return false;
  }

  /// Those of the group `number` that it holds.
  [[nodiscard]] std::uint64_t held_in(std::size_t number) const {
    return number + 1 == next_group ? free : 0;
  }

  std::uint64_t free = 0;  ///< These count as allocated.
  Word base = 0;           ///< Of the group.
  std::uint32_t bytes = 0;
  PageNumber span = 0;
  std::uint32_t next_group = 0;
  SizeClass size = SizeClass::large;
  bool clears = false;

 private:
  /// The program is about to write there, and is unlikely to have the lines.
  void prefetch() const {
    constexpr std::size_t most_bytes = kib;
    for (Word at = 0; at < std::min<std::size_t>(most_bytes, 64 * Word{bytes});
         at += os::cache_line_bytes)
      __builtin_prefetch(reinterpret_cast<void*>(base + at), 1);
  }

  void clear(std::uint64_t slots) const {
    while (slots != 0) {
      const auto first = static_cast<unsigned>(std::countr_zero(slots));
      const auto count = static_cast<unsigned>(std::countr_one(slots >> first));
      std::memset(reinterpret_cast<void*>(base + Word{first} * bytes), 0, Word{count} * bytes);
      slots &= slots + (std::uint64_t{1} << first);
    }
  }
};

/// A cursor for each kind and size. Those of a kind are made when it is first used.
class Cursors {
 public:
  constexpr Cursors() { rows_.fill(&no_row); }
  Cursors(const Cursors&) = delete;
  Cursors& operator=(const Cursors&) = delete;

  /// For `take` and `advance`, which fail on one that has not been made.
  [[gnu::always_inline]] Cursor& peek(KindIndex kind, SizeClass size) const {
    return rows_[index(kind)]->cursors[index(size)];
  }
  Cursor& get(KindIndex kind, SizeClass size) {
    if (rows_[index(kind)] == &no_row) rows_[index(kind)] = new Row;
    return peek(kind, size);
  }

  /// Calls `visit(Cursor&)` for each that owns a span.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (Row* const row : rows_) {
      if (row == &no_row) continue;
      for (Cursor& cursor : row->cursors) {
        if (cursor.span != 0) visit(cursor);
      }
    }
  }
  /// When none owns a span.
  void clear() {
    for (Row*& row : rows_) {
      if (row != &no_row) delete std::exchange(row, &no_row);
    }
  }

 private:
  struct Row : os::Metadata {
    std::array<Cursor, size_classes> cursors;
  };
  static Row no_row;

  std::array<Row*, most_kinds> rows_{};
};

inline constinit Cursors::Row Cursors::no_row{};

}  // namespace tessera::runtime::marksweep
