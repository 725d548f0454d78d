#pragma once

#include <cstdint>
#include <functional>

#include "tessera/detail/containers_abi.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

namespace detail {

/// Spreads the bits of a word that is not an address.
inline std::uint32_t hash_word(Word word) noexcept {
  return static_cast<std::uint32_t>(abi::hash_word(word));
}

}  // namespace detail

/// A number that stays the same for as long as an object lives, wherever it moves. Different
/// objects may share one. Null and other words are hashed by value. It never moves objects.
template <detail::Holder S>
[[gnu::always_inline]] [[nodiscard]] inline std::uint32_t identity_hash(const S& source) noexcept {
  const detail::Word word = detail::Raw::word(source);
  const bool is_plain =
      detail::is_tagged<typename S::HeldTarget> &&
      (barriers::is_immediate(word) || !abi::is_in_heap(reinterpret_cast<void*>(word)));
  if (word == 0 || is_plain) return detail::hash_word(word);
  const detail::Word header =
      __atomic_load_n(barriers::dereference<detail::Word>(word), __ATOMIC_RELAXED);
  const auto hash = static_cast<std::uint32_t>(header >> abi::hash_shift);
  return hash != 0 ? hash : abi::assign_hash(word);
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT

template <class R>
requires tessera::detail::is_root<R>
struct std::hash<R> {
  std::size_t operator()(const R& root) const noexcept { return tessera::identity_hash(root); }
};
