// The sizes that small objects are rounded up to.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "os/mapping.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime::marksweep {

inline constexpr std::size_t granule_bytes = 16;
inline constexpr std::size_t largest_small = 8 * kib;

/// Up to this, every multiple of a granule is a class, as libgc's inline free lists expect. Above
/// it there are eight classes to each doubling.
inline constexpr std::size_t largest_exact = 512;

/// Numbered from one. A large object has a span to itself.
enum class SizeClass : std::uint8_t { large = 0 };
constexpr std::size_t index(SizeClass size) { return static_cast<std::size_t>(size); }
inline constexpr std::size_t size_classes = 65;

/// How the spans of one class are cut.
struct Shape {
  /// Of the object that covers `offset` in its span. Always zero in a large one.
  [[nodiscard]] constexpr std::size_t slot_at(std::size_t offset) const {
    return offset * reciprocal >> 32;
  }
  [[nodiscard]] constexpr std::size_t pages() const {
    return divide_up(std::size_t{bytes} * slots, os::page_bytes);
  }
  /// Of bits, in groups of 64 slots.
  [[nodiscard]] constexpr std::size_t groups() const { return divide_up(slots, 64); }
  [[nodiscard]] constexpr std::uint64_t slots_in(std::size_t group) const {
    const std::size_t left = slots - 64 * group;
    return left >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << left) - 1;
  }

  std::uint32_t reciprocal = 0;
  std::uint16_t bytes = 0;
  std::uint16_t slots = 1;
};

inline constexpr auto shapes = [] {
  // Short spans keep a rare class from holding much. Each is the shortest that wastes little.
  constexpr std::size_t fewest_pages = 2;
  constexpr std::size_t waste_divisor = 24;
  std::array<Shape, size_classes> all{};
  std::size_t bytes = 0;
  for (std::size_t number = 1; number < size_classes; ++number) {
    bytes += bytes < largest_exact ? granule_bytes : std::bit_floor(bytes) / 8;
    std::size_t span = fewest_pages * os::page_bytes;
    while (span % bytes > span / waste_divisor) span += os::page_bytes;
    all[number] = {static_cast<std::uint32_t>((std::uint64_t{1} << 32) / bytes + 1),
                   static_cast<std::uint16_t>(bytes), static_cast<std::uint16_t>(span / bytes)};
  }
  return all;
}();
static_assert(shapes.back().bytes == largest_small);

inline constexpr auto classes_by_granules = [] {
  std::array<SizeClass, largest_small / granule_bytes + 1> all{};
  std::uint8_t number = 1;
  for (std::size_t granules = 0; granules < all.size(); ++granules) {
    if (granules * granule_bytes > shapes[number].bytes) ++number;
    all[granules] = SizeClass{number};
  }
  return all;
}();

constexpr const Shape& shape_of(SizeClass size) { return shapes[index(size)]; }
/// `bytes` is at most `largest_small`.
constexpr SizeClass class_of(std::size_t bytes) {
  return classes_by_granules[divide_up(bytes, granule_bytes)];
}

}  // namespace tessera::runtime::marksweep
