// The library's entry points behind hashes, strings and growing arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tessera/detail/abi.hpp"

namespace tessera::inline v1::abi {

/// An object's identity hash is the part of its header from this bit up, or zero if it has none
/// yet.
inline constexpr unsigned hash_shift = 32;

/// Gives `object` a hash unless it has one, and returns it. Never moves objects.
std::uint32_t assign_hash(Word object) noexcept;

/// Keyed by a secret of this process, so that whoever supplies the bytes cannot choose collisions.
std::uint64_t hash_bytes(std::string_view bytes) noexcept;
/// The same for the bytes of one word, in less time.
std::uint64_t hash_word(Word word) noexcept;

/// Gives a large array `length` elements, the new ones zero, by mapping more memory after it.
/// Returns false if that cannot be done. Either way it may move other objects.
bool extend_array(Word array, std::size_t length);

}  // namespace tessera::inline v1::abi
