#pragma once

#include <bit>
#include <cstdint>

#include "os/mapping.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// The number of a word among those that were in use when a heap was frozen.
enum class Place : std::size_t {};
constexpr std::size_t index(Place place) { return static_cast<std::size_t>(place); }

/// A bit for each place, which takes memory only where some are set.
class PlaceSet {
 public:
  static constexpr std::size_t word_bits = 64;

  /// Throws std::system_error.
  explicit PlaceSet(std::size_t places)
      : memory_(round_up(places / 8 + word_bytes, os::page_bytes), os::Access::read_write),
        words_(static_cast<std::uint64_t*>(memory_.range().data())) {}

  /// Pairs with `add_shared`.
  [[nodiscard]] bool has(Place place) const {
    return (__atomic_load_n(&word_of(place), __ATOMIC_ACQUIRE) & bit_of(place)) != 0;
  }
  void add_shared(Place place) {
    __atomic_fetch_or(&word_of(place), bit_of(place), __ATOMIC_SEQ_CST);
  }
  /// For a set that one thread has to itself. Returns whether the place is new.
  bool add(Place place) {
    if ((word_of(place) & bit_of(place)) != 0) return false;
    word_of(place) |= bit_of(place);
    return true;
  }
  /// The same. It does not touch the memory of a place that is absent.
  void remove(Place place) {
    if (has(place)) word_of(place) &= ~bit_of(place);
  }

  /// The bits of the places from `word_bits * number`.
  [[nodiscard]] std::uint64_t word(std::size_t number) const { return words_[number]; }
  /// How many members come before `place` in its word.
  [[nodiscard]] unsigned before_in_word(Place place) const {
    return static_cast<unsigned>(std::popcount(word_of(place) & (bit_of(place) - 1)));
  }

 private:
  [[nodiscard]] std::uint64_t& word_of(Place place) const {
    return words_[index(place) / word_bits];
  }
  static std::uint64_t bit_of(Place place) { return std::uint64_t{1} << index(place) % word_bits; }

  os::Mapping memory_;
  std::uint64_t* words_;
};

}  // namespace tessera::runtime
