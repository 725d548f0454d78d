// The process's table of managed types. All heaps share it, and a type is never removed.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/objects/header.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {

/// The rarely needed part of a type. Slot positions are sorted byte offsets.
struct TypeDetails {
  std::string_view name;
  std::span<const std::size_t> slots;             ///< From the header.
  std::span<const std::size_t> element_slots;     ///< From the start of an element.
  TypeIndex base{};                               ///< Zero for none.
  const tessera::DynamicType* dynamic = nullptr;  ///< If it was described at run time.
};

/// Where an object's references are, in the terms that make tracing fastest.
enum class Shape : std::uint8_t {
  no_slots,
  near_slots,       ///< All within the first 64 words, so `near_slots` lists them.
  reference_array,  ///< Every word of the tail.
  general,
};

/// An object is a header, a length word if its type has a tail, a fixed part, and the tail.
struct alignas(32) Type {
  std::size_t fixed_bytes;  ///< Everything before the tail. Zero marks an unused entry.
  std::uint32_t element_bytes;
  Shape shape;
  std::uint64_t near_slots;  ///< Bit i: word i is a slot.
  const TypeDetails* details;
};

inline constexpr std::size_t max_types = std::size_t{1} << 18;

// Fillers stand in for dead space, so that a region can be walked from object to object.
inline constexpr TypeIndex word_filler{1};
inline constexpr TypeIndex array_filler{2};

// It is mapped, and opened as it fills. An entry is written before any header names it.
[[gnu::visibility("hidden")]] extern Type* type_table;

inline const Type& type_of(Header header) {
  return type_table[static_cast<std::size_t>(header.type())];
}

/// Makes the fillers' entries. Each heap calls this before it holds any object.
void register_fillers();

inline bool is_filler(Header header) { return header.type() <= array_filler; }

/// Whether a word could be the header of an object outside an evacuation.
bool is_plausible(Header header);

}  // namespace tessera::runtime
