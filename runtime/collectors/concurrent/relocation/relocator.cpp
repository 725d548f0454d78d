// Moving one object, and emptying one region. relocation_phases.cpp has the rest of the class.
#include "runtime/collectors/concurrent/relocation/relocator.hpp"

#include <cstring>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "runtime/trace/pinning/gap_filler.hpp"
#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {

Word Relocator::resolve(Word stale, CopyBuffers& buffers) {
  const Generation generation = generation_of(stale);
  const Side& from = side(generation);
  if (space_.off_colour[index(generation)].contains(Address(stale))) return stale;
  if (!from.has_stale) return 0;
  const Offset object = geometry_.offset(Address(stale));
  const Move* const move = from.by_region[index(geometry_.region(object))];
  if (move == nullptr) return address_of({object, generation}).raw();
  if (move->kind == Move::Kind::promoted) return reference_to({object, Generation::old});
  const auto place = move->forwarding->find(object);
  return reference_to(place ? *place : relocate(generation, *move, object, buffers));
}

void Relocator::heal_locals(MutatorThread& thread) {
  const auto heal = [&](Word& local) {
    if (geometry_.refers_to(local, thread.masks.bad))
      local = resolve(local, CopyBuffers::of(thread));
  };
  std::ranges::for_each(thread.locals(), heal);
  heap_.roots.for_each_foreign(thread, heal);
  retire(CopyBuffers::of(thread));
}

Relocator::Place Relocator::relocate(Generation generation, const Move& move, Offset object,
                                     CopyBuffers& buffers) {
  const os::SavedErrno saved;
  Forwarding& forwarding = *move.forwarding;
  if (forwarding.retain()) {
    if (!space_.live_map.is_marked(object))
      os::fatal("stale reference: it was kept where the heap cannot see it; use a Root");
    const Object source(geometry_.address(object, side(generation).source));
    const auto place = is_spread_ ? copy<true>(generation, move, source, buffers)
                                  : copy<false>(generation, move, source, buffers);
    forwarding.release();
    if (place) return *place;
    compact_in_place(generation, move, buffers);
  }
  auto place = forwarding.find(object);
  if (!place) {
    forwarding.await_finish();
    place = forwarding.find(object);
  }
  if (!place) os::fatal("stale reference: it was kept where the heap cannot see it; use a Root");
  return *place;
}

/// The region is retained. Returns none if there is no room anywhere.
template <bool spread>
std::optional<Relocator::Place> Relocator::copy(Generation generation, const Move& move,
                                                const Object& object, CopyBuffers& buffers) {
  Header header = Header::of(object.address);
  const unsigned age = std::max<unsigned>(header.age(), space_[move.region].age);
  const bool is_young = generation == Generation::young;
  Generation to = is_young && age < young_.tenuring ? Generation::young : Generation::old;
  numa::Node node{};
  CopyBuffers::ByGeneration* there = &buffers.only;
  if constexpr (spread) {
    node = choose_node(move, geometry_.offset(object.address), buffers);
    there = &buffers.by_node[numa::index(node)];
  }
  const auto has_room = [&] {
    std::optional<CopyBuffer>& buffer = (*there)[index(to)];
    if (!buffer) buffer.emplace(geometry_, *side(to).target, node, card_bytes);
    return buffer->reserve(object.bytes);
  };
  if (!has_room()) {
    to = to == Generation::young ? Generation::old : Generation::young;
    if (!is_young || !has_room()) return std::nullopt;
  }

  CopyBuffer& buffer = *(*there)[index(to)];
  const Place mine{geometry_.offset(buffer.top()), to};
  const Object moved = object.at(address_of(mine));
  std::memcpy(memory_at(moved.address), memory_at(object.address), object.bytes);
  if (to == Generation::young)
    *memory_at(moved.address) = header.with_age(std::min(age + 1, Header::max_age)).bits();
  const Place first = move.forwarding->insert(geometry_.offset(object.address), mine);
  if (first.offset != mine.offset) return first;

  buffer.advance(object.bytes);
  buffers.copied_bytes += object.bytes;
  if constexpr (spread) {
    buffers.traffic.copied(space_[move.region].node, space_.node_of(moved.address.raw())) +=
        object.bytes;
  }
  if (to == Generation::old) {
    buffers.promoted_bytes += is_young ? object.bytes : 0;
    remember(moved, buffers);
  }
  return mine;
}

/// Gives an object that has arrived in an old region its start and its cards. Those are in the
/// table that the next young marking scans, so one that is under way is told of the references
/// directly.
void Relocator::remember(const Object& copy, CopyBuffers& buffers) {
  const Offset begin = geometry_.offset(copy.address);
  space_.starts.record(begin, copy.bytes);
  remember_slots(copy, {begin, begin + copy.bytes}, buffers);
}

void Relocator::remember_slots(const Object& object, Interval part, CopyBuffers& buffers) {
  const Address view = object.address - geometry_.offset(object.address).raw();
  const Word young = geometry_.bits(Generation::young);
  const Word good = geometry_.bit(space_.colours.young);
  std::array<Word, 32> found;
  std::size_t count = 0;
  object.for_each_slot_in(view + part.begin.raw(), view + part.end.raw(), [&](Address slot) {
    Word value = load_word(slot);
    if (!geometry_.refers_to(value, young)) return;
    space_.cards().set(geometry_.offset(slot), Card::dirty);
    if (!young_.is_marking) return;
    if ((value & good) == 0) value = heal(memory_at(slot), value, buffers);  // Only a look-up.
    found[count++] = value;
    if (count == found.size()) report_(std::span(found).first(std::exchange(count, 0)));
  });
  if (count != 0) report_(std::span(found).first(count));
}

numa::Node Relocator::choose_node(const Move& move, Offset object, CopyBuffers& buffers) const {
  if (buffers.by_node.empty()) {
    buffers.by_node = os::Vector<CopyBuffers::ByGeneration>(space_.topology.size());
    buffers.traffic = Traffic(space_.topology);
  }
  const numa::Node owner = space_[move.region].owner;
  return space_.locality.for_copy(object, owner, space_.locality.reacher(object, owner));
}

void Relocator::retire(CopyBuffers& buffers) {
  for (std::optional<CopyBuffer>& buffer : buffers.only) buffer.reset();
  if (!buffers.by_node.empty()) space_.locality.count(buffers.traffic);
  if (buffers.copied_bytes != 0) {
    heap_.events.update([&](Statistics& statistics) {
      statistics.copied_bytes += buffers.copied_bytes;
      statistics.promoted_bytes += buffers.promoted_bytes;
    });
  }
  buffers.by_node.clear();
  buffers.copied_bytes = buffers.promoted_bytes = 0;
}

/// The region is retained. Copies the marked objects that start in `left`, whose beginning is not
/// inside one, and moves that past them. Returns false if one found no room.
bool Relocator::copy_objects(Generation generation, const Move& move, Interval& left,
                             CopyBuffers& buffers) {
  const auto copy_one = is_spread_ ? &Relocator::copy<true> : &Relocator::copy<false>;
  while (left.begin < left.end &&
         (left.begin = space_.live_map.next_marked(left.begin, left.end)) < left.end) {
    const Object object(geometry_.address(left.begin, side(generation).source));
    if (!move.forwarding->find(left.begin) && !(this->*copy_one)(generation, move, object, buffers))
      return false;
    left.begin += object.bytes;
  }
  return true;
}

void Relocator::clear_cards(RegionIndex region) const {
  space_.cards().clear(space_.extent_of(region));
  space_.swapped_cards()->clear(space_.extent_of(region));
}

/// With no room anywhere, slides what is left of a region to its start. The rest of the region is
/// then room for the next.
void Relocator::compact_in_place(Generation generation, const Move& move, CopyBuffers& buffers) {
  if (!move.pinned.empty()) return compact_around_pinned(generation, move, buffers);
  if (!move.forwarding->close()) return;
  const Colour colour = space_.colours.of(generation);
  const Interval objects = space_.objects_of(move.region);
  if (generation == Generation::old) clear_cards(move.region);
  space_.serve(move.region, colour);
  space_.landmarks.clear(space_.extent_of(move.region));
  space_.frames.fill_in(space_[move.region].frame);

  Offset to = objects.begin;
  for (Offset at = to; (at = space_.live_map.next_marked(at, objects.end)) < objects.end;) {
    const Object object(geometry_.address(at, colour));
    if (!move.forwarding->find(at)) {
      TESSERA_ASSERT("objects-slide-down", to <= at);
      const Object moved = object.at(geometry_.address(to, colour));
      std::memmove(memory_at(moved.address), memory_at(object.address), object.bytes);
      move.forwarding->insert(at, {to, generation});
      generation == Generation::old ? remember(moved, buffers) : space_.landmarks.note(to);
      buffers.copied_bytes += object.bytes;
      to += object.bytes;
    }
    at += object.bytes;
  }
  CopySpace& target = *side(generation).target;
  target.fill({to, CardTable::align_up(to)});
  Region& region = space_[move.region];
  if (is_spread_) {
    Traffic traffic(space_.topology);
    traffic.copied(region.node, region.node) = to - objects.begin;
    space_.locality.count(traffic);
  }
  region.used = CardTable::align_up(to) - objects.begin;
  region.live = 0;
  if (generation == Generation::young) {
    region.kind = RegionKind::survivor;
    region.age = 1;
  }
  space_.clear_marks(move.region);
  unsettled_[index(move.region)] = false;
  target.adopt(region.owner, move.region);
  move.forwarding->finish();
}

/// Ends the emptying of a region that has pinned objects, which the program may be using. Any
/// others that have found no room slide around them. Its cards stay, since they may be theirs.
void Relocator::compact_around_pinned(Generation generation, const Move& move,
                                      CopyBuffers& buffers) {
  if (!move.forwarding->close()) return;
  const Colour colour = space_.colours.of(generation);
  const Interval objects = space_.objects_of(move.region);
  space_.serve(move.region, colour);

  os::Vector<Interval> staying;
  std::span<const PinnedObject> ahead = move.pinned;
  Offset to = objects.begin;
  const auto pass_pinned_before = [&](std::size_t bytes) {
    for (; !ahead.empty() && geometry_.offset(ahead.front().address) < to + bytes;
         ahead = ahead.subspan(1)) {
      const Offset begin = geometry_.offset(ahead.front().address);
      staying.push_back({begin, to = begin + ahead.front().bytes});
    }
  };
  for (Offset at = to; (at = space_.live_map.next_marked(at, objects.end)) < objects.end;) {
    const Object object(geometry_.address(at, colour));
    if (!move.forwarding->find(at)) {
      pass_pinned_before(object.bytes);
      const Object moved = object.at(geometry_.address(to, colour));
      space_.frames.fill_in(space_[move.region].frame);
      std::memmove(memory_at(moved.address), memory_at(object.address), object.bytes);
      move.forwarding->insert(at, {to, generation});
      if (generation == Generation::old) remember(moved, buffers);
      buffers.copied_bytes += object.bytes;
      staying.push_back({to, to + object.bytes});
      to += object.bytes;
    }
    at += object.bytes;
  }
  pass_pinned_before(geometry_.region_bytes());

  space_.clear_marks(move.region);
  unsettled_[index(move.region)] = false;
  GapFiller gaps(space_, move.region, generation, colour);
  for (const Interval run : staying) gaps.keep(run);
  gaps.finish();
  move.forwarding->finish();
}

void Relocator::free_emptied(Generation generation, const Move& move) {
  if (!move.forwarding->close()) return;
  if (generation == Generation::old) clear_cards(move.region);
  if (move.has_objects) space_.clear_marks(move.region);
  unsettled_[index(move.region)] = false;
  space_.free(move.region, os::Clock::now());
  move.forwarding->finish();
}

// tests/models/remembered.pml models this.
bool Relocator::move_carded(RegionIndex head, Interval cards, CopyBuffers& buffers) {
  const Move* const move = old_.by_region[index(head)];
  if (!move->forwarding->retain()) {
    // Its cards are then clean, or if it was reused before the swap, belong to what is there now.
    move->forwarding->await_finish();
    return false;
  }
  const CardTable& table = *space_.swapped_cards();
  const auto end_of = [&](const PinnedObject& object) {
    return geometry_.offset(object.address) + object.bytes;
  };
  bool has_room = true;
  for (Offset card = cards.begin;
       has_room && (card = table.next_marked(card, cards.end)) < cards.end; card += card_bytes) {
    table.set(card, Card::clean);
    if (!move->has_objects) continue;
    Interval left{first_marked_object(space_, card, card + card_bytes), card + card_bytes};
    for (auto pinned = std::ranges::upper_bound(move->pinned, card, {}, end_of);
         pinned != move->pinned.end() && geometry_.offset(pinned->address) < left.end; ++pinned) {
      remember_slots(Object(pinned->address), {card, left.end}, buffers);
    }
    has_room = copy_objects(Generation::old, *move, left, buffers);
  }
  move->forwarding->release();
  if (has_room) return true;
  compact_in_place(Generation::old, *move, buffers);
  if (move->pinned.empty()) return true;
  move->forwarding->await_finish();  // The cards that are left are scanned as any others.
  return false;
}

}  // namespace tessera::runtime
