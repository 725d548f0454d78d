// The kinds of position in a heap. tessera/barriers/pointer.hpp draws a pointer's bits.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

#include "os/assert.hpp"
#include "runtime/events/units.hpp"
#include "tessera/barriers/pointer.hpp"

namespace tessera::runtime {

using barriers::Word;
using barriers::word_bytes;

/// A byte position. Positions of different kinds do not mix.
template <class Kind>
class Position {
 public:
  constexpr Position() = default;
  constexpr explicit Position(Word raw) : raw_(raw) {}

  [[nodiscard]] constexpr Word raw() const { return raw_; }

  constexpr Position operator+(std::size_t bytes) const { return Position(raw_ + bytes); }
  constexpr Position operator-(std::size_t bytes) const { return Position(raw_ - bytes); }
  constexpr std::size_t operator-(Position other) const { return raw_ - other.raw_; }
  constexpr Position& operator+=(std::size_t bytes) { return *this = *this + bytes; }
  constexpr auto operator<=>(const Position&) const = default;

 private:
  Word raw_ = 0;
};

/// A place in the heap, the same in every view.
using Offset = Position<struct OffsetKind>;

/// A place in one view: a coloured pointer.
using Address = Position<struct AddressKind>;

inline Word* memory_at(Address address) { return barriers::dereference<Word>(address.raw()); }

// Words that another thread may be using. Ordering comes from safepoints, locks and work queues.
inline Word load_word(Address address) {
  return __atomic_load_n(memory_at(address), __ATOMIC_RELAXED);
}
inline void store_word(Address address, Word value) {
  __atomic_store_n(memory_at(address), value, __ATOMIC_RELAXED);
}

enum class Colour : std::uint8_t { young0, young1, old0, old1, plain };
inline constexpr std::size_t view_count = 5;

/// The colour that each generation's objects are known by at the moment.
struct Colours {
  Colour young = Colour::young0;
  Colour old = Colour::old0;

  [[nodiscard]] Colour of(Generation generation) const {
    return generation == Generation::young ? young : old;
  }
  [[nodiscard]] Colours flipped() const {
    return {young == Colour::young0 ? Colour::young1 : Colour::young0,
            old == Colour::old0 ? Colour::old1 : Colour::old0};
  }
};

/// A region-sized run of offsets.
enum class RegionIndex : std::uint32_t {};

/// A region-sized run of the memfd. Frame i backs region i unless it is lent to a large object.
enum class Frame : std::uint32_t {};

constexpr std::size_t index(RegionIndex region) { return static_cast<std::size_t>(region); }
constexpr std::size_t index(Frame frame) { return static_cast<std::size_t>(frame); }
constexpr std::size_t index(Colour colour) { return static_cast<std::size_t>(colour); }
constexpr RegionIndex home_of(Frame frame) { return static_cast<RegionIndex>(frame); }
constexpr RegionIndex operator+(RegionIndex region, std::size_t count) {
  return static_cast<RegionIndex>(index(region) + count);
}

/// The arithmetic of one heap. Regions [0, frames) map the memfd as it is. The rest are the large
/// area, where an object of several regions gets contiguous addresses over any free frames.
struct Geometry {
  Word base = 0;
  Word offset_mask = 0;
  unsigned region_shift = 0;
  std::size_t frames = 0;
  /// Of those, what the option `heap` pays for. The rest serve once regions have been trimmed.
  std::size_t paid_frames = 0;
  Word fixed_bits = 0;  ///< Those that are alike in every reference.

  /// Whether a slot's value is an object of this heap's, and not null, an immediate or an address
  /// outside it.
  [[nodiscard]] bool is_reference(Word value) const { return (value & fixed_bits) == base; }
  /// The same, with one of the colours in `mask`.
  [[nodiscard]] bool refers_to(Word value, Word mask) const {
    return (value & mask) != 0 && is_reference(value);
  }
  /// The same with no branch, for values that follow no pattern.
  [[nodiscard]] bool happens_to_refer_to(Word value, Word mask) const {
    return (static_cast<int>((value & mask) != 0) & static_cast<int>(is_reference(value))) != 0;
  }

  [[nodiscard]] std::size_t view_bytes() const { return offset_mask + 1; }
  [[nodiscard]] std::size_t region_bytes() const { return std::size_t{1} << region_shift; }
  [[nodiscard]] std::size_t regions() const { return view_bytes() >> region_shift; }
  [[nodiscard]] std::size_t bytes_of(std::size_t count) const { return count << region_shift; }
  [[nodiscard]] std::size_t regions_for(std::size_t bytes) const {
    return (bytes + region_bytes() - 1) >> region_shift;
  }
  [[nodiscard]] bool is_large(std::size_t object_bytes) const {
    return object_bytes > region_bytes() / 2;
  }

  [[nodiscard]] Word bit(Colour colour) const {
    return colour == Colour::plain ? 0 : view_bytes() << index(colour);
  }
  /// Both of a generation's colours.
  [[nodiscard]] Word bits(Generation generation) const {
    return view_bytes() * 3 << 2 * index(generation);
  }
  [[nodiscard]] Word colour_mask() const { return view_bytes() * 0xF; }
  [[nodiscard]] bool contains(Word address) const {
    return (address & ~(colour_mask() | offset_mask)) == base;
  }

  [[nodiscard]] Address address(Offset offset, Colour colour) const {
    return Address(base | bit(colour) | offset.raw());
  }
  [[nodiscard]] Offset offset(Address address) const { return Offset(address.raw() & offset_mask); }
  [[nodiscard]] Offset start(RegionIndex region) const { return Offset(bytes_of(index(region))); }
  [[nodiscard]] RegionIndex region(Offset offset) const {
    return static_cast<RegionIndex>(offset.raw() >> region_shift);
  }
  [[nodiscard]] RegionIndex region(Address address) const { return region(offset(address)); }
};

/// The offsets [begin, end).
struct Interval {
  Offset begin;
  Offset end;

  [[nodiscard]] std::size_t bytes() const { return end - begin; }
};

}  // namespace tessera::runtime
