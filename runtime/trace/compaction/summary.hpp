#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "runtime/memory/space.hpp"
#include "runtime/trace/compaction/dense_prefix.hpp"
#include "runtime/trace/pinning/pinning.hpp"

namespace tessera::runtime {

/// Where every marked object goes in a sliding compaction.
///
/// The regions that move form a sequence on each node, and their live data slides towards its
/// start, around the pinned objects. Objects never span regions, so a source that does not fit in
/// the room at hand is split at an object boundary, and the rest starts the next.
class Summary {
 public:
  /// Marked objects that go, packed, to one place.
  struct Piece {
    Interval source;
    Offset destination;
    std::uint32_t before;  ///< The live bytes ahead of them in their region.
    std::uint32_t bytes;
  };

  struct Entry {
    // As a source of at most two pieces. An object that has `before` live bytes ahead of it in the
    // region goes to first + before, or if that is `split` or more, to second + (before - split).
    Offset first;
    Offset second;
    std::uint32_t split = 0;
    bool moves = false;

    /// The destination count: how many pieces of this one other regions have yet to take.
    /// The region can be filled when it reaches zero.
    std::atomic<std::uint32_t> takers{0};

    // As a source, and as a destination.
    std::uint32_t first_given = 0;
    std::uint32_t given = 0;
    std::uint32_t first_taken = 0;
    std::uint32_t taken = 0;
    std::size_t filled = 0;  ///< The live bytes that it ends with, pinned ones included.
  };

  Summary(const Space& space, const Pinning& pinning)
      : space_(space), pinning_(pinning), entries_(space.frames.high_water()) {}

  /// Fills in a region's part of the block table. Several threads may call this.
  void index_blocks(RegionIndex region) const;

  /// Lays out one node's sequence, whose blocks are indexed. Returns its last destination.
  std::optional<RegionIndex> lay_out(std::span<const LiveRegion> sequence);

  Entry& operator[](RegionIndex region) { return entries_[index(region)]; }

  [[nodiscard]] std::span<const Piece> pieces_for(RegionIndex destination) const {
    const Entry& entry = entries_[index(destination)];
    return std::span(pieces_).subspan(entry.first_taken, entry.taken);
  }
  [[nodiscard]] std::span<const PinnedObject> pinned_in(RegionIndex region) const;
  [[nodiscard]] Interval extent_of(const PinnedObject& object) const {
    const Offset begin = space_.geometry.offset(object.address);
    return {begin, begin + object.bytes};
  }

  // These read only side tables, so they work at any point of the compaction.
  /// For an object in a region that has no pinned ones, and gives at most two pieces.
  [[gnu::always_inline]] [[nodiscard]] Offset new_offset(Offset object) const {
    const std::size_t region = index(space_.geometry.region(object));
    if (region >= entries_.size() || !entries_[region].moves) return object;
    const Entry& entry = entries_[region];
    const std::size_t before = live_before(object);
    return before < entry.split ? entry.first + before : entry.second + (before - entry.split);
  }
  /// For any object.
  [[nodiscard]] Offset search_new_offset(Offset object) const;

 private:
  /// The room that is being filled.
  struct Cursor {
    std::span<const LiveRegion>::iterator region;
    Offset at;
    std::span<const PinnedObject> ahead;  ///< In that region.
  };

  [[nodiscard]] std::size_t live_before(Offset offset) const {
    return space_.blocks[offset] + space_.live_map.marked_before(offset);
  }
  [[nodiscard]] Offset first_object_over(Interval objects, std::size_t bytes) const;
  void place(Interval source, std::size_t live, Cursor& cursor);
  void add_piece(Piece piece);

  const Space& space_;
  const Pinning& pinning_;
  os::Vector<Entry> entries_;
  os::Vector<Piece> pieces_;  ///< In the order of their sources, and so of their destinations.
};

}  // namespace tessera::runtime
