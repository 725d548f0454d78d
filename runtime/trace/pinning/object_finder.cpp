#include "runtime/trace/pinning/object_finder.hpp"

namespace tessera::runtime {
namespace {

/// A larger object of fixed size is taken to end in an array.
constexpr std::size_t most_record_bytes = 256;

/// A pointer past the end of one object cannot be told from a reference to the next. Were both kept
/// alive, a queue would hold its first node, and through that every node that it ever had. So a
/// small record with references in it is only held in place. What a loop runs over is kept.
Hold hold_on_predecessor(const Object& before) {
  const bool is_record = before.type->element_bytes == 0 && before.bytes <= most_record_bytes;
  return is_record && before.has_slots() ? Hold::in_place : Hold::alive;
}

}  // namespace

void ObjectFinder::find(std::span<const AmbiguousRoot> roots, Generation generation,
                        os::FunctionRef<void(const Object&, Hold, AmbiguousRoot)> visit) {
  std::optional<Object> last;
  const auto find_under = [&](Address word) {
    if (!last || word - last->address >= last->bytes) last = object_under(word, generation);
    return last;
  };
  const Geometry& geometry = space_.geometry;
  for (const AmbiguousRoot root : roots) {
    const Address word = root.word();
    const Offset offset = geometry.offset(word);
    const bool may_be_an_end = word.raw() % word_bytes == 0 && offset != Offset();
    const std::optional<Object> before = may_be_an_end ? find_under(word - 1) : std::nullopt;
    if (before && offset < geometry.offset(before->address) + before->bytes) {
      visit(*before, Hold::alive, root);
      continue;
    }
    const std::optional<Object> under = find_under(word);
    if (before) visit(*before, under ? hold_on_predecessor(*before) : Hold::alive, root);
    if (under) visit(*under, Hold::alive, root);
  }
}

std::optional<Object> ObjectFinder::object_under(Address word, Generation generation) {
  const Geometry& geometry = space_.geometry;
  const Offset target = geometry.offset(word);
  const Region& part = space_[geometry.region(target)];
  if (part.kind == RegionKind::free) return std::nullopt;
  const RegionIndex at = part.head;
  const Region& region = space_[at];
  const Interval objects = space_.objects_of(at);
  const Word colour = word.raw() & geometry.colour_mask();
  if (region.is_young() != (generation == Generation::young) || target >= objects.end ||
      (colour & ~geometry.bits(generation)) != 0) {
    return std::nullopt;
  }

  const Offset marked_at = region.is_large() ? objects.begin : target;
  const bool has_final_marks =
      moving_ != nullptr ? moving_->is_unsettled(at) : marked_at < space_.trusted_from(at);
  if (has_final_marks && !space_.live_map.is_marked(marked_at)) return std::nullopt;
  const std::optional<Object> found =
      region.is_large() ? Object(space_.address_of(objects.begin)) : walk_to(target, at);
  if (!found) return std::nullopt;
  const Offset start = geometry.offset(found->address);
  if (moving_ != nullptr && moving_->was_missed(start)) return std::nullopt;

  // The program has no pointer to an object in any other colour, so such a word is left over.
  const Address known = space_.known_address(start);
  if (colour != 0 && colour != (known.raw() & geometry.colour_mask())) return std::nullopt;
  return found->at(known);
}

std::optional<Object> ObjectFinder::walk_to(Offset target, RegionIndex region) {
  const Geometry& geometry = space_.geometry;
  const Offset begin = geometry.start(region);
  const bool is_promoted = moving_ != nullptr && moving_->is_being_promoted(region);
  const bool goes_on = last_.bytes() != 0 && last_.begin >= begin && last_.begin <= target;
  Offset from = goes_on ? last_.begin : begin;
  if (goes_on && target <= last_.end) {
    from = target < last_.end ? last_.begin : last_.end;
  } else if (space_[region].is_young() || is_promoted) {
    from = space_.landmarks.before(target, from);
    // Its dead objects are being covered by fillers, landmarks and all.
    if (is_promoted) from = space_.live_map.next_marked(from, target);
  } else {
    from = std::max(from, space_.starts.covering(CardTable::align_down(target)));
  }

  const Address view = space_.address_of(begin) - begin.raw();
  Object object(view + from.raw());
  while (object.end() <= view + target.raw()) object = Object(object.end());
  last_ = {Offset(object.address - view), Offset(object.end() - view)};
  const Header header = Header::of(object.address);
  return is_filler(header) || header.is_dead() ? std::nullopt : std::optional(object);
}

}  // namespace tessera::runtime
