// What HashMap and WeakMap share: where a key's search begins, and where a walk does. Both use
// linear probing in a table whose length is a power of two.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tessera/identity.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

/// Maps a key's hash to its home. Each table has its own, or keys that came in the order of one
/// table's walk would pile up at one end of another.
class Homes {
 public:
  /// A shorter table cannot hold a pile worth the cost of drawing a seed.
  static constexpr std::size_t shortest_seeded = 64;

  Homes() = default;
  /// For a new `table`, whose identity hash is secret and random.
  template <Holder S>
  explicit Homes(const S& table) noexcept {
    constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;  // Spreads it over 64 bits.
    if (table->size() >= shortest_seeded) seed_ = identity_hash(table) * golden_ratio;
  }

  /// Before it is reduced to the table's length.
  [[nodiscard]] std::size_t of(std::uint32_t tag) const noexcept { return tag * seed_ >> 32; }

 private:
  std::uint64_t seed_ = std::uint64_t{1} << 32;
};

/// Maps the positions of a walk to the indices of a table. A program that keeps taking the first
/// entry leaves a growing gap at the start, so walks remember the gap, and an insertion turns it
/// round to the end.
class WalkOrder {
 public:
  /// Returns the first `entry_at(index)` that is not null, from `position` on, and moves `position`
  /// past it; or returns null.
  template <class EntryAt>
  auto next(std::size_t& position, std::size_t length, EntryAt entry_at) const noexcept {
    const auto search = [&]() -> decltype(entry_at(0)) {
      while (position < length) {
        if (const auto entry = entry_at((origin_ + position++) & (length - 1))) return entry;
      }
      return nullptr;
    };
    // Relaxed: threads that only read may walk at once, and all find the same gap.
    const std::size_t gap = __atomic_load_n(&gap_, __ATOMIC_RELAXED);
    if (position > gap) return search();
    position = gap;
    const auto first = search();
    const auto found = static_cast<std::uint32_t>(first ? position - 1 : position);
    if (found != gap) __atomic_store_n(&gap_, found, __ATOMIC_RELAXED);
    return first;
  }

  /// Call before each insertion. Returns true when walks have skipped a whole table's length since
  /// it last did: they have then paid for a move to a table that fits.
  [[nodiscard]] bool turn(std::size_t length) noexcept {
    if (gap_ == 0) [[likely]] {
      return false;
    }
    const std::size_t turned = std::size_t{origin_} + gap_;
    origin_ = static_cast<std::uint32_t>(turned & (length - 1));
    gap_ = 0;
    return turned >= length;
  }

  /// For when something in the gap is taken again. Walks that are under way go on.
  void forget_gap() noexcept { gap_ = 0; }

 private:
  std::uint32_t origin_ = 0;       ///< The index of position zero.
  mutable std::uint32_t gap_ = 0;  ///< No position below this is taken.
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
