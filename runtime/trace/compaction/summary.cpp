#include "runtime/trace/compaction/summary.hpp"

#include <algorithm>

#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {

void Summary::index_blocks(RegionIndex region) const {
  const Interval objects = space_.objects_of(region);
  std::size_t live = 0;
  for (Offset block = objects.begin; block < objects.end; block += LiveMap::covers) {
    space_.blocks[block] = static_cast<std::uint32_t>(live);
    live += space_.live_map.marked_in_entry(block);
  }
}

/// The first marked object that does not fit in `room` after those before it. There is one.
Offset Summary::first_object_over(Interval objects, std::size_t room) const {
  const std::span blocks(&space_.blocks[objects.begin],
                         divide_up(objects.bytes(), LiveMap::covers));
  const auto block =
      static_cast<std::size_t>(std::ranges::upper_bound(blocks, room) - blocks.begin()) - 1;
  Offset at = first_marked_object(space_, objects.begin + block * LiveMap::covers, objects.end);
  for (;;) {
    TESSERA_ASSERT("some-object-overflows", at < objects.end);
    const std::size_t bytes = Object(space_.address_of(at)).bytes;
    if (live_before(at) + bytes > room) return at;
    at = space_.live_map.next_marked(at + bytes, objects.end);
  }
}

Offset Summary::add_piece(RegionIndex destination, Interval source, std::size_t live) {
  Entry& entry = (*this)[destination];
  const Offset to = space_.geometry.start(destination) + entry.filled;
  if (live == 0) return to;
  if (entry.piece_count++ == 0) entry.first_piece = static_cast<std::uint32_t>(pieces_.size());
  pieces_.push_back({source, to});
  entry.filled += live;
  TESSERA_ASSERT("pieces-fit-their-region", entry.filled <= space_.geometry.region_bytes());
  if (const RegionIndex from = space_.geometry.region(source.begin); from != destination) {
    ++(*this)[from].takers;
  }
  return to;
}

std::optional<RegionIndex> Summary::lay_out(std::span<const LiveRegion> sequence) {
  // Packing in order never takes more room than the objects had, so no destination is later in the
  // sequence than its sources, and a region's own objects, if it keeps any, are its first piece.
  auto destination = sequence.begin();
  for (const LiveRegion& source : sequence) {
    Entry& entry = (*this)[source.region];
    const Interval objects = space_.objects_of(source.region);
    const std::size_t room = space_.geometry.region_bytes() - (*this)[destination->region].filled;
    const Offset cut = source.live <= room ? objects.end : first_object_over(objects, room);
    const std::size_t fitting = source.live <= room ? source.live : live_before(cut);
    entry.moves = true;
    entry.split = static_cast<std::uint32_t>(fitting);
    entry.first = add_piece(destination->region, {objects.begin, cut}, fitting);
    if (fitting == source.live) continue;
    ++destination;
    TESSERA_ASSERT("objects-slide-down", &*destination <= &source);
    entry.second = add_piece(destination->region, {cut, objects.end}, source.live - fitting);
  }
  return sequence.empty() ? std::nullopt : std::optional(destination->region);
}

}  // namespace tessera::runtime
