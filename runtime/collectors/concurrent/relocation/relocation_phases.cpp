// A relocation from its start to its end. relocator.cpp has the moving of objects.
#include <limits>

#include "os/assert.hpp"
#include "runtime/collectors/concurrent/relocation/relocator.hpp"
#include "runtime/objects/unloading.hpp"
#include "runtime/trace/remembered/marked_objects.hpp"

namespace tessera::runtime {
namespace {

/// How much of a region is done between two questions of whether to go on.
constexpr std::size_t stride = 16 * kib;

/// Makes fillers of a dead object whose cards may be being scanned. A scan that has read the old
/// header must still find the old size, so an array keeps its length word, and what that leaves
/// uncovered is a second filler. Such a scan takes the new words for slots that hold no reference.
void bury(const Space& space, const Object& object) {
  const Address length_word = object.address + word_bytes;
  const std::size_t length =
      object.type->element_bytes != 0 ? load_word(length_word) : object.bytes - 2 * word_bytes;
  const Address rest = length_word + word_bytes + barriers::round_to_words(length);
  write_filler(rest, object.end() - rest);
  store_word(length_word, length);
  // Release: a scan that reads this header goes on to read those words.
  __atomic_store_n(memory_at(object.address), Header(array_filler).bits(), __ATOMIC_RELEASE);
  if (space[space.geometry.region(object.address)].is_old())
    space.starts.record_while_read(space.geometry.offset(rest), object.end() - rest);
}

}  // namespace

Relocator::Relocator(const HeapParts& heap, Reporter report)
    : heap_(heap),
      space_(heap.space),
      geometry_(space_.geometry),
      is_spread_(space_.topology.is_spread()),
      report_(std::move(report)),
      young_(heap.suspension.changed, space_.topology),
      old_(heap.suspension.changed, space_.topology),
      unsettled_(geometry_.regions()) {
  on_mark_start(Generation::young);
  on_mark_start(Generation::old);
  young_.is_marking = old_.is_marking = false;
}

void Relocator::on_mark_start(Generation generation) {
  constexpr std::size_t no_limit = std::numeric_limits<std::ptrdiff_t>::max();
  side(generation)
      .target.emplace(space_,
                      generation == Generation::young ? RegionKind::survivor : RegionKind::old,
                      no_limit, CopySpace::Frames::any);
  side(generation).is_marking = true;
  space_.holes(generation).clear();
}

void Relocator::on_mark_end(Generation generation) {
  side(generation).is_marking = false;
  side(generation).has_stale = false;
}

void Relocator::forget(Generation generation) {
  Side& own = side(generation);
  for (const Move& move : own.moves) own.by_region[index(move.region)] = nullptr;
  own.moves.clear();
  own.by_region.resize(geometry_.regions());  // Not before the first cycle needs it.
}

void Relocator::start(Generation generation, os::Vector<Move> moves, unsigned tenuring,
                      bool always_flips) {
  Side& own = side(generation);
  own.moves = std::move(moves);
  own.tenuring = tenuring;
  own.source = space_.is_guarded() ? Colour::plain : space_.colours.of(generation);
  own.has_stale = always_flips;
  for (Move& move : own.moves) {
    Region& region = space_[move.region];
    if (move.kind == Move::Kind::promoted && heap_.pinning.keeps_young(move.region))
      move.kind = Move::Kind::stays;
    if (move.kind == Move::Kind::stays) continue;
    own.by_region[index(move.region)] = &move;
    own.has_stale |= move.has_objects;
    if (move.kind == Move::Kind::promoted)
      region.kind = region.is_large() ? RegionKind::large_old : RegionKind::old;
  }
  own.active = true;
  if (!own.has_stale) return;

  const Colours flipped = space_.colours.flipped();
  (generation == Generation::young ? space_.colours.young : space_.colours.old) =
      flipped.of(generation);
  heap_.pinning.on_flip(generation);
  for (Move& move : own.moves) {
    if (move.kind != Move::Kind::emptied) continue;
    move.pinned = heap_.pinning.in(generation, move.region);
    for (const PinnedObject& object : move.pinned) {
      const Offset offset = geometry_.offset(object.address);
      TESSERA_ASSERT("pinned-is-marked", space_.live_map.is_marked(offset));
      move.forwarding->insert(offset, {offset, generation});
    }
  }
  space_.for_each_region([&](RegionIndex at, const Region& region) {
    if (region.is_young() == (generation == Generation::young) &&
        own.by_region[index(at)] == nullptr)
      own.recoloured.push_back(at);
  });
}

void Relocator::post(Generation generation) {
  Side& own = side(generation);
  // The last added is the first taken, and the moves come in the order of their urgency.
  for (auto move = own.moves.rbegin(); move != own.moves.rend(); ++move) {
    own.tasks.add(space_[move->region].node, {move->region, &*move, geometry_.start(move->region)});
  }
  // Before all else, since until then the kernel counts these regions twice.
  for (const Move& move : own.moves) {
    if (move.kind == Move::Kind::promoted) own.recoloured.push_back(move.region);
  }
  for (const RegionIndex at : own.recoloured) own.tasks.add(space_[at].node, {at, nullptr, {}});
  own.recoloured.clear();
}

void Relocator::work(Generation generation, CopyBuffers& buffers, GoOn go_on) {
  SharedWork<Task>& tasks = side(generation).tasks;
  tasks.work(go_on, WhenIdle::leave, [&](Task task) {
    const numa::Node node = space_[task.region].node;
    while (!advance(generation, task, buffers)) {
      if (!go_on()) return tasks.add(node, task);
    }
  });
}

/// Does about a stride of a task, and returns whether that was the last.
bool Relocator::advance(Generation generation, Task& task, CopyBuffers& buffers) {
  if (task.move == nullptr) {
    // Each region takes two system calls.
    const Interval whole = space_.extent_of(task.region);
    task.next = std::max(task.next, whole.begin);
    // A large object that is off colour goes on being used through the view that it has.
    if (!space_[task.region].is_large() ||
        space_.known_address(whole.begin) == space_.address_of(whole.begin))
      space_.serve_part(geometry_.region(task.next), space_.colour_of(space_[task.region].kind));
    return (task.next += geometry_.region_bytes()) >= whole.end;
  }
  const Move& move = *task.move;
  if (move.kind != Move::Kind::emptied) {
    if (!(move.kind == Move::Kind::promoted ? promote(task, buffers) : flag_dead_objects(task)))
      return false;
    space_.clear_marks(task.region);
    unsettled_[index(task.region)] = false;
    return true;
  }

  if (!move.forwarding->retain()) {
    move.forwarding->await_finish();
    return true;
  }
  const Offset end = space_.objects_of(task.region).end;
  Interval left{move.has_objects ? space_.live_map.next_marked(task.next, end) : end, end};
  left.end = std::min(end, left.begin + stride);
  prefetch_marked(space_, left, geometry_.address(Offset(), side(generation).source));
  const bool has_room = copy_objects(generation, move, left, buffers);
  move.forwarding->release();
  task.next = left.begin;
  if (has_room && task.next < end) return false;
  has_room&& move.pinned.empty() ? free_emptied(generation, move)
                                 : compact_in_place(generation, move, buffers);
  move.forwarding->await_finish();
  return true;
}

/// Makes a stride of a young region like any old one: no dead object's references are left for a
/// card scan to follow, and the live ones' young references are remembered.
bool Relocator::promote(Task& task, CopyBuffers& buffers) {
  const Colour colour = space_.colours.old;
  const Interval objects = space_.objects_of(task.region);

  if (space_[task.region].is_large()) return true;

  const Word young = geometry_.bits(Generation::young);
  const Word good = geometry_.bit(space_.colours.young);
  for (const Offset stop = std::min(objects.end, task.next + stride); task.next < stop;) {
    const Offset live = space_.live_map.next_marked(task.next, objects.end);
    fill_old(space_, {task.next, live}, colour);
    if ((task.next = live) == objects.end) break;
    const Object object(geometry_.address(live, colour));
    if (task.scanned == 0) space_.starts.record(live, object.bytes);
    const auto remember_slot = [&](Address slot) {
      Word value = load_word(slot);
      if (geometry_.refers_to(value, young & ~good)) value = heal(memory_at(slot), value, buffers);
      if (geometry_.refers_to(value, young))
        space_.cards().set(geometry_.offset(slot), Card::dirty);
    };
    if (object.bytes <= stride) {
      object.for_each_slot(remember_slot);
    } else if (object.has_slots()) {
      const Address from = object.address + task.scanned;
      object.for_each_slot_in(from, std::min(object.end(), from + stride), remember_slot);
      if ((task.scanned += stride) < object.bytes) return false;
      task.scanned = 0;
    }
    task.next += object.bytes;
  }
  return task.next == objects.end;
}

/// Says in a stride of the dead objects of a region that stays that they are dead, or a stale word
/// on a stack could bring one back. One filler for a run of them would not do, since cards may be
/// being scanned. Those of released types are buried one by one, so that their types can go.
bool Relocator::flag_dead_objects(Task& task) const {
  if (space_[task.region].is_large() ||
      (!heap_.pinning.scans_stacks() && type_totals.waiting() == 0))
    return true;
  const Offset end = space_.objects_of(task.region).end;
  const Address view = space_.address_of(task.next) - task.next.raw();
  for (std::size_t done = 0; done < stride;) {
    if ((task.next = space_.live_map.next_unmarked(task.next, end)) == end) return true;
    const Object object(view + task.next.raw());
    if (is_released(*object.type)) {
      bury(space_, object);
    } else {
      store_word(object.address, Header::of(object.address).dead().bits());
    }
    done += std::min(object.bytes, os::cache_line_bytes);
    if ((task.next += object.bytes) == end) return true;
  }
  return false;
}

Word Relocator::locate(Word value) const {
  const Generation generation = generation_of(value);
  if ((value & geometry_.bit(space_.colours.of(generation))) != 0 ||
      space_.off_colour[index(generation)].contains(Address(value))) {
    return value;
  }
  const Side& from = side(generation);
  if (!from.has_stale) return 0;
  Place place{geometry_.offset(Address(value)), generation};
  if (const Move* move = from.by_region[index(geometry_.region(place.offset))]) {
    if (move->kind == Move::Kind::promoted) place.generation = Generation::old;
    if (move->kind == Move::Kind::emptied)
      place = move->forwarding->find(place.offset).value_or(place);
  }
  return reference_to(place);
}

}  // namespace tessera::runtime
