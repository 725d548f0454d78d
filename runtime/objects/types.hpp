// The process's table of managed types. All heaps share it. unloading.hpp removes types from it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "os/process.hpp"
#include "runtime/objects/header.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {

struct TypeDetails;

/// What decides when a type is unloaded. The process's lock guards all but `needed_at`.
struct TypeLife {
  std::uint64_t needed_at = 0;  ///< On the surveys' clock. Atomic, and only rises.
  std::uint32_t derived = 0;    ///< Loaded types whose base this is.
  bool is_queued = false;
  const TypeDetails* next = nullptr;  ///< In the queue of released types.
  void (*on_unload)(void* data) = nullptr;
};

/// The rarely needed part of a type. Slot positions are sorted byte offsets.
struct TypeDetails {
  std::string_view name;
  std::span<const std::size_t> slots;             ///< From the header.
  std::span<const std::size_t> element_slots;     ///< From the start of an element.
  TypeIndex base{};                               ///< Zero for none.
  const tessera::DynamicType* dynamic = nullptr;  ///< If it was described at run time.
  std::span<const abi::FieldName> field_names{};
  std::span<const abi::FieldName> element_field_names{};
  mutable TypeLife life{};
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
  bool is_released;          ///< Atomic.
  std::uint64_t near_slots;  ///< Bit i: word i is a slot. In an unused entry, the next such.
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

/// Fills in `key` unless that is done already. Returns false if every number is taken.
[[nodiscard]] bool add_type(barriers::TypeKey& key, const abi::TypeDescription& description);
/// Frees a type's details, and its number for the next type.
void remove_type(const os::ProcessLock& lock, TypeIndex type) noexcept;
/// How many numbers are taken.
std::size_t loaded_types() noexcept;

/// The type's name, in memory that outlasts the type. That keeps one copy of each such name.
std::string_view lasting_name(const Type& type) noexcept;

inline bool is_filler(Header header) { return header.type() <= array_filler; }

/// Whether a word could be the header of an object outside an evacuation.
bool is_plausible(Header header);

}  // namespace tessera::runtime
