// What the collector knows of where an object's pointers are.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/memory/address.hpp"

namespace tessera::runtime::marksweep {

/// The first four are libgc's, by its numbers.
enum class KindIndex : std::uint8_t { atomic, normal, uncollectable, atomic_uncollectable };
constexpr std::size_t index(KindIndex kind) { return static_cast<std::size_t>(kind); }
inline constexpr std::size_t most_kinds = 32;

/// A word that describes an object's pointers, in the encoding of libgc's gc_mark.h.
namespace descriptor {

enum Tag : Word {
  length,      ///< The rest is how many bytes to scan.
  bitmap,      ///< The rest has a bit for each word, from the top down.
  procedure,   ///< The rest is a procedure's number, and above that its argument.
  per_object,  ///< The rest says where to find the real descriptor.
};
inline constexpr Word tag_mask = 3;
inline constexpr std::size_t bitmap_words = 62;
inline constexpr std::size_t procedures = 64;
inline constexpr Word indirection_bias = 16;

// Two procedures are the collector's own, and so can run on any thread at any time.
/// Its argument is the address of a count of words, which a bit for each of them follows.
inline constexpr std::size_t long_bitmap = procedures - 1;
/// Its argument is an element's size in words. The object's last word but one describes elements.
inline constexpr std::size_t array = procedures - 2;

constexpr Word of_procedure(std::size_t number, Word argument) {
  return (argument * procedures + number) << 2 | procedure;
}
constexpr std::size_t procedure_of(Word word) { return (word >> 2) % procedures; }
constexpr Word argument_of(Word word) { return (word >> 2) / procedures; }

}  // namespace descriptor

enum class Scan : std::uint8_t { none, words, described };

struct Kind {
  [[nodiscard]] constexpr Scan scan() const {
    if (descriptor != 0) return Scan::described;
    return adds_size ? Scan::words : Scan::none;
  }
  /// Threads do not keep free objects of such a kind, so a pause knows exactly which are in use.
  [[nodiscard]] bool is_centralised() const { return is_uncollectable || disclaim != nullptr; }

  Word descriptor = 0;
  bool adds_size = false;  ///< To the descriptor.
  bool is_cleared = false;
  bool is_uncollectable = false;
  bool marks_from_dead = false;  ///< What its dead objects point at is kept for `disclaim`.
  /// Is asked before an object is reclaimed, and keeps it by returning other than zero.
  int (*disclaim)(void* object) = nullptr;
  /// One of its objects has led to a procedure of the host's. Relaxed: a pause reads it.
  mutable std::atomic<bool> calls_host{false};
};

using Kinds = std::array<Kind, most_kinds>;

}  // namespace tessera::runtime::marksweep
