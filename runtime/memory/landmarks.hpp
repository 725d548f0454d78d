#pragma once

#include <cstdint>

#include "runtime/memory/live_map.hpp"

namespace tessera::runtime {

/// Some of the places where objects start in young regions, which keep no full table of them. The
/// object under an address is found by walking from the landmark before it. An entry is zero, or
/// one more than the number of words from the start of its block to a landmark.
///
/// Accesses are relaxed: either of two threads' landmarks will do, and only pauses read them.
class Landmarks : public SideTable<std::uint16_t, 13> {
 public:
  using SideTable::SideTable;

  /// A thread leaves a landmark after allocating this much. That takes a slow path, and a search
  /// walks half as far on average. Each costs a microsecond or less.
  static constexpr std::size_t spacing = 32 * kib;

  void note(Offset object) const {
    const std::size_t words = (object - align_down(object)) / word_bytes;
    __atomic_store_n(&(*this)[object], static_cast<std::uint16_t>(words + 1), __ATOMIC_RELAXED);
  }

  /// For room that may have been handed out before, and given back.
  void note_only_start_of(Interval room) const {
    for (Offset block = align_up(room.begin); block < room.end; block += covers) (*this)[block] = 0;
    note(room.begin);
  }

  /// The last landmark in [floor, at], or failing that `floor`.
  [[nodiscard]] Offset before(Offset at, Offset floor) const {
    for (Offset block = align_down(at);; block = block - covers) {
      if (const Offset landmark = in(block); (*this)[block] != 0 && landmark <= at)
        return std::max(landmark, floor);
      if (block <= floor) return floor;
    }
  }

  /// Forgets those that are about to be covered by fillers.
  void drop_unmarked(Interval region, const LiveMap& marks) const {
    for (Offset block = region.begin; block < region.end; block += covers) {
      if ((*this)[block] != 0 && !marks.is_marked(in(block))) (*this)[block] = 0;
    }
  }

 private:
  [[nodiscard]] Offset in(Offset block) const {
    return block + (*this)[block] * word_bytes - word_bytes;
  }
};

}  // namespace tessera::runtime
