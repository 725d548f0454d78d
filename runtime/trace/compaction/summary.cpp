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

std::span<const PinnedObject> Summary::pinned_in(RegionIndex region) const {
  // Not by the region's kind, which another worker may be changing.
  const std::span<const PinnedObject> young = pinning_.in(Generation::young, region);
  return young.empty() ? pinning_.in(Generation::old, region) : young;
}

Offset Summary::search_new_offset(Offset object) const {
  const std::size_t region = index(space_.geometry.region(object));
  if (region >= entries_.size()) return object;
  const auto given =
      std::span(pieces_).subspan(entries_[region].first_given, entries_[region].given);
  const auto piece = std::ranges::upper_bound(given, object, {},
                                              [](const Piece& each) { return each.source.end; });
  if (piece == given.end() || object < piece->source.begin) return object;
  return piece->destination + (live_before(object) - piece->before);
}

/// The first marked object in `objects` that ends more than `bytes` live bytes into its region.
/// There is one.
Offset Summary::first_object_over(Interval objects, std::size_t bytes) const {
  const Offset first = LiveMap::align_down(objects.begin);
  const std::span blocks(&space_.blocks[first], divide_up(objects.end - first, LiveMap::covers));
  const auto block =
      static_cast<std::size_t>(std::ranges::upper_bound(blocks, bytes) - blocks.begin()) - 1;
  Offset at = block == 0
                  ? space_.live_map.next_marked(objects.begin, objects.end)
                  : first_marked_object(space_, first + block * LiveMap::covers, objects.end);
  for (;;) {
    const std::size_t size = Object(space_.address_of(at)).bytes;
    if (live_before(at) + size > bytes) return at;
    at = space_.live_map.next_marked(at + size, objects.end);
  }
}

void Summary::add_piece(Piece piece) {
  Entry& from = (*this)[space_.geometry.region(piece.source.begin)];
  Entry& to = (*this)[space_.geometry.region(piece.destination)];
  const auto number = static_cast<std::uint32_t>(pieces_.size());
  pieces_.push_back(piece);
  if (to.taken++ == 0) to.first_taken = number;
  to.filled += piece.bytes;
  if (from.given++ == 0) {
    from.first_given = number;
    from.first = piece.destination;
    from.split = piece.bytes;
  } else {
    from.second = piece.destination;
  }
  if (&from != &to) ++from.takers;
}

/// Finds room for the `live` bytes of `source`, among which nothing is pinned.
void Summary::place(Interval source, std::size_t live, Cursor& cursor) {
  while (live != 0) {
    const Offset end = cursor.ahead.empty() ? space_.geometry.start(cursor.region->region + 1)
                                            : extent_of(cursor.ahead.front()).begin;
    const std::size_t room = end - cursor.at;
    if (room != 0) {
      const std::size_t before = live_before(source.begin);
      const Offset cut = live <= room ? source.end : first_object_over(source, before + room);
      const std::size_t fitting = live <= room ? live : live_before(cut) - before;
      if (fitting != 0) {
        add_piece({{source.begin, cut},
                   cursor.at,
                   static_cast<std::uint32_t>(before),
                   static_cast<std::uint32_t>(fitting)});
      }
      cursor.at += fitting;
      source.begin = cut;
      if ((live -= fitting) == 0) return;
    }
    if (cursor.ahead.empty()) {
      const RegionIndex next = (++cursor.region)->region;
      cursor = {cursor.region, space_.geometry.start(next), pinned_in(next)};
    } else {
      cursor = {cursor.region, extent_of(cursor.ahead.front()).end, cursor.ahead.subspan(1)};
    }
  }
}

std::optional<RegionIndex> Summary::lay_out(std::span<const LiveRegion> sequence) {
  if (sequence.empty()) return std::nullopt;
  // An object always fits where it is, so the cursor never passes the objects that it is placing.
  // Those of a region's own that it keeps are therefore its first pieces.
  const RegionIndex first = sequence.front().region;
  Cursor cursor{sequence.begin(), space_.geometry.start(first), pinned_in(first)};
  for (const LiveRegion& source : sequence) {
    Entry& entry = (*this)[source.region];
    entry.moves = true;
    Interval left = space_.objects_of(source.region);
    std::size_t done = 0;
    for (const PinnedObject& object : pinned_in(source.region)) {
      const Interval pinned = extent_of(object);
      const std::size_t before = live_before(pinned.begin);
      place({left.begin, pinned.begin}, before - done, cursor);
      entry.filled += object.bytes;
      left.begin = pinned.end;
      done = before + object.bytes;
    }
    place(left, source.live - done, cursor);
  }
  return cursor.region->region;
}

}  // namespace tessera::runtime
