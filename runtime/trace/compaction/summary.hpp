#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "runtime/memory/space.hpp"
#include "runtime/trace/compaction/dense_prefix.hpp"

namespace tessera::runtime {

/// Where every marked object goes in a sliding compaction.
///
/// The regions that move form a sequence on each node, and their live data slides towards its
/// start. Objects never span regions, so a source that does not fit in the current destination is
/// split at an object boundary, and the rest starts the next.
class Summary {
 public:
  /// Marked objects that go, packed, to one place.
  struct Piece {
    Interval source;
    Offset destination;
  };

  struct Entry {
    // As a source. An object that has `before` live bytes ahead of it in the region goes to
    // first + before, or if that is `split` or more, to second + (before - split).
    Offset first;
    Offset second;
    std::uint32_t split = 0;
    bool moves = false;

    /// The destination count: how many other regions have yet to take their piece of this one.
    /// The region can be filled when it reaches zero.
    std::atomic<std::uint32_t> takers{0};

    // As a destination.
    std::uint32_t first_piece = 0;
    std::uint32_t piece_count = 0;
    std::size_t filled = 0;
  };

  explicit Summary(const Space& space) : space_(space), entries_(space.frames.high_water()) {}

  /// Fills in a region's part of the block table. Several threads may call this.
  void index_blocks(RegionIndex region) const;

  /// Lays out one node's sequence, whose blocks are indexed. Returns its last destination.
  std::optional<RegionIndex> lay_out(std::span<const LiveRegion> sequence);

  Entry& operator[](RegionIndex region) { return entries_[index(region)]; }

  [[nodiscard]] std::span<const Piece> pieces_for(RegionIndex destination) const {
    const Entry& entry = entries_[index(destination)];
    return std::span(pieces_).subspan(entry.first_piece, entry.piece_count);
  }

  /// Reads only side tables, so it works at any point of the compaction.
  [[gnu::always_inline]] [[nodiscard]] Offset new_offset(Offset object) const {
    const std::size_t region = index(space_.geometry.region(object));
    if (region >= entries_.size() || !entries_[region].moves) return object;
    const Entry& entry = entries_[region];
    const std::size_t before = live_before(object);
    return before < entry.split ? entry.first + before : entry.second + (before - entry.split);
  }

 private:
  [[nodiscard]] std::size_t live_before(Offset offset) const {
    return space_.blocks[offset] + space_.live_map.marked_before(offset);
  }
  [[nodiscard]] Offset first_object_over(Interval objects, std::size_t room) const;
  Offset add_piece(RegionIndex destination, Interval source, std::size_t live);

  const Space& space_;
  os::Vector<Entry> entries_;
  os::Vector<Piece> pieces_;
};

}  // namespace tessera::runtime
