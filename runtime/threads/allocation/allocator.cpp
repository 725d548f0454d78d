#include "runtime/threads/allocation/allocator.hpp"

#include <algorithm>

#include "runtime/objects/object.hpp"

namespace tessera::runtime {

using Reach = FramePool::Reach;
using Source = FramePool::Source;

// A NoMove scope cannot wait, so there are seldom more of them at once than CPUs.
Allocator::Allocator(const Options& options, Space& space, Safepoints& safepoints,
                     Supplier& supplier)
    : reserve(space, safepoints, supplier, options.workers),
      safepoints_(safepoints),
      supplier_(supplier),
      has_buffers_(options.verify != Verify::stress),
      space_(space),
      eden_(space.topology) {}

std::optional<Address> Allocator::allocate(MutatorThread& thread, const Type& type,
                                           std::size_t bytes) {
  if (!space_.geometry.is_large(bytes)) return allocate_small(thread, bytes);
  // Stores between old objects leave no record, so only an object with no references can be proved
  // dead by a young collection without being traced by it.
  const RegionKind kind =
      type.shape == Shape::no_slots ? RegionKind::large_young : RegionKind::large_old;
  return thread.no_move.depth == 0 ? allocate_large(thread, kind, bytes)
                                   : allocate_large_unmoving(thread, kind, bytes);
}

std::optional<Address> Allocator::allocate_small(MutatorThread& thread, std::size_t bytes) {
  if (const std::size_t left = thread.buffer_end - thread.top; bytes <= left) {
    space_.landmarks.note(space_.geometry.offset(Address(thread.top)));
    return Address(std::exchange(thread.top, thread.top + bytes));
  }
  if (thread.no_move.depth != 0) return allocate_small_unmoving(thread, bytes);

  const std::size_t buffer =
      std::min(thread.sizer.buffer_bytes(), space_.geometry.region_bytes() / 4);
  const bool outside = !has_buffers_ || bytes > buffer ||
                       !thread.sizer.should_replace(thread.buffer_end - thread.top);
  if (!outside) retire_buffer(thread);
  constexpr std::size_t many_threads = 64;  // Fewer can pin only so many regions.
  const bool shares =
      !outside && buffer == BufferSizer::min_bytes && safepoints_.attached() > many_threads;
  const auto room =
      shares ? take_shared(thread, bytes) : take_admitted(thread, bytes, outside ? bytes : buffer);
  if (!room) return std::nullopt;
  const Address object = space_.geometry.address(room->begin, space_.colours.young);
  space_.landmarks.note(room->begin);
  thread.sizer.on_taken(room->bytes());
  if (!outside) {
    thread.top = (object + bytes).raw();
    thread.buffer_end = (object + room->bytes()).raw();
  }
  return object;
}

std::optional<Interval> Allocator::take_admitted(MutatorThread& thread, std::size_t least,
                                                 std::size_t most) {
  // The collector counts what it admits, so it is asked for no more than a hole has.
  const std::size_t hole = space_.holes(Generation::young).largest(space_.topology.current());
  if (hole >= least) most = std::min(hole, most);
  return take_from_eden(thread, least, supplier_.admit(thread, RegionKind::eden, least, most));
}

std::size_t Allocator::admit_old(MutatorThread& thread, std::size_t least, std::size_t wanted) {
  const std::size_t bytes = supplier_.admit(thread, RegionKind::old, least, wanted);
  eden_[space_.topology.current()].allocated += bytes;
  return bytes;
}

/// A buffer of the smallest size, beside those of other threads that seldom allocate.
std::optional<Interval> Allocator::take_shared(MutatorThread& thread, std::size_t least) {
  constexpr std::size_t bytes = BufferSizer::min_bytes;
  constexpr std::size_t shared_parts = 16;  // One of a region is set aside at a time.
  const auto fill = [&](Interval rest) {
    write_filler(space_.geometry.address(rest.begin, space_.colours.young), rest.bytes());
  };
  const numa::Node node = space_.topology.current();
  Holes& holes = space_.holes(Generation::young);
  if (const auto room = holes.take_shared(node, bytes, fill)) return room;
  if (eden_[node].is_setting_aside.exchange(true)) return take_admitted(thread, least, bytes);
  auto room = take_admitted(thread, least, space_.geometry.region_bytes() / shared_parts);
  if (room && room->bytes() > bytes) {
    const Interval rest{room->begin + bytes, room->end};
    fill(rest);
    holes.share(node, rest);
    room->end = rest.begin;
  }
  eden_[node].is_setting_aside = false;
  return room;
}

void Allocator::retire_buffer(MutatorThread& thread) {
  thread.sample_point.catch_up(thread.top);
  write_filler(Address(thread.top), thread.buffer_end - thread.top);
  thread.top = thread.buffer_end = thread.parked_limit = 0;
  thread.set_limit(0);
}

std::optional<Interval> Allocator::carve(Region* region, std::size_t least,
                                         std::size_t wanted) const {
  if (region == nullptr) return std::nullopt;
  std::size_t used = region->used;
  std::size_t bytes = 0;
  do {
    bytes = std::min(wanted, space_.geometry.region_bytes() - used);
    if (bytes < least) return std::nullopt;
  } while (!region->used.compare_exchange_weak(used, used + bytes));
  const Offset begin = space_.geometry.start(region->head) + used;
  return Interval{begin, begin + bytes};
}

/// Each region's worth of holes costs the budget as much as a region does.
std::optional<Interval> Allocator::take_hole(numa::Node node, numa::Reach reach, std::size_t least,
                                             std::size_t wanted) {
  const std::size_t withheld = supplier_.withheld_regions();
  Holes& holes = space_.holes(Generation::young);
  // Holes are of all sizes, so they count for only half as much of what is withheld.
  if (space_.frames.unused() + (holes.bytes() >> space_.geometry.region_shift) / 2 < withheld)
    return std::nullopt;
  const auto room = holes.take(node, reach, least, wanted, [&](Interval rest) {
    write_filler(space_.geometry.address(rest.begin, space_.colours.young), rest.bytes());
  });
  if (!room) return std::nullopt;
  const std::size_t before = taken_from_holes_.fetch_add(room->bytes());
  const unsigned shift = space_.geometry.region_shift;
  if ((before + room->bytes()) >> shift != before >> shift) --budget_;
  return room;
}

/// Whether that many more regions would leave those that are withheld from this thread.
bool Allocator::may_take(std::size_t regions) const {
  const std::size_t withheld = supplier_.withheld_regions();
  return withheld == 0 || space_.frames.unused() >= regions + withheld;
}

bool Allocator::try_spend(std::size_t regions) {
  const auto cost = static_cast<std::ptrdiff_t>(regions);
  std::ptrdiff_t budget = budget_;
  while (budget >= cost && !budget_.compare_exchange_weak(budget, budget - cost)) {
  }
  return budget >= cost;
}

/// Replaces the `full` region, unless another thread has.
Allocator::Opened Allocator::open_eden(Eden& eden, const Region* full, numa::Node node,
                                       Reach reach) {
  const std::scoped_lock lock(eden.mutex);
  if (eden.region != full) return Opened::yes;
  if (!may_take(1)) return Opened::over_budget;
  if (!try_spend(1)) {
    // Each node may have one region, or a small budget would be spent as soon as a few had begun.
    const std::size_t nodes = space_.topology.size();
    if (nodes == 1 || full != nullptr || space_.frames.unused() < 2 * nodes)
      return Opened::over_budget;
    --budget_;
  }
  const auto frame = space_.frames.take(node, space_.colours.young, reach);
  if (!frame) {
    ++budget_;
    return Opened::needs_commit;
  }
  eden.region = &space_[space_.open(*frame, RegionKind::eden)];
  space_.service.note_demand(node);
  return Opened::yes;
}

/// Takes room, whatever the budget, from what a collection has just freed.
std::optional<Interval> Allocator::take_collected(Eden& eden, numa::Node node, std::size_t least,
                                                  std::size_t wanted) {
  if (const auto room = take_hole(node, Reach::any_node, least, wanted)) {
    write_filler(space_.address_of(room->begin), room->bytes());
    return room;
  }
  const std::scoped_lock lock(eden.mutex);
  if (!may_take(0)) return std::nullopt;
  if (const auto room = carve(eden.region, least, wanted)) return room;
  if (!may_take(1)) return std::nullopt;
  const auto claimed = space_.frames.claim(1, node, space_.colours.young, Source::committed);
  if (claimed.empty()) return std::nullopt;
  --budget_;
  Region& fresh = space_[space_.open(claimed.front(), RegionKind::eden)];
  const auto room = carve(&fresh, least, wanted);
  write_filler(space_.address_of(room->begin), room->bytes());  // The pause may yet be verified.
  eden.region = &fresh;
  return room;
}

std::optional<Interval> Allocator::take_from_eden(MutatorThread& thread, std::size_t least,
                                                  std::size_t wanted) {
  const numa::Node node = space_.locality.for_buffer();
  Eden& eden = eden_[node];
  if (space_.is_outgrown_by(eden.region, wanted)) {
    const DelayScope delay(thread.delays, &Delays::committing);
    const SafeScope safe(safepoints_, thread);
    space_.frames.grow_up();
    space_.service.note_demand(node);
  }
  Reach reach = Reach::own_node;
  std::optional<Interval> room;
  while (!room) {
    if (budget_ > 0 && (room = take_hole(node, reach, least, wanted))) break;
    Region* const region = eden.region;
    if (may_take(0) && (room = carve(region, least, wanted))) break;
    const DelayScope delay(thread.delays, &Delays::committing);
    const Opened opened = open_eden(eden, region, node, reach);
    if (opened == Opened::yes) continue;
    if (opened == Opened::needs_commit && reach == Reach::own_node) {
      const SafeScope safe(safepoints_, thread);
      if (!space_.frames.provide(node)) reach = Reach::any_node;
      continue;
    }
    const auto take = [&] {
      if ((room = take_collected(eden, node, least, wanted))) return true;
      // A frame that has yet to be committed can wait for the pause to end, unless that has failed.
      if (opened == Opened::over_budget) return space_.frames.unused() != 0 && may_take(1);
      while (!(room = take_collected(eden, node, least, wanted)) && may_take(1) &&
             space_.frames.grow(node)) {
      }
      return room.has_value();
    };
    if (!supplier_.collect_for(thread, 1, take)) return std::nullopt;
    reach = Reach::own_node;
  }
  eden.allocated += room->bytes();
  return room;
}

bool Allocator::extend(MutatorThread& thread, RegionIndex head, std::size_t bytes) {
  const DelayScope delay(thread.delays, &Delays::committing);
  if (const std::size_t held = space_.extent_of(head).bytes(); bytes > held) {
    {
      const SafeScope safe(safepoints_, thread);
      if (!space_.widen_large(head, space_.geometry.regions_for(bytes))) return false;
    }
    if (!allocate_large(thread, space_[head].kind, bytes - held, head)) return false;
  }
  space_.lengthen_large(head, bytes);
  return true;
}

/// With `after`, the regions are added to that large object.
std::optional<Address> Allocator::allocate_large(MutatorThread& thread, RegionKind kind,
                                                 std::size_t bytes,
                                                 std::optional<RegionIndex> after) {
  const DelayScope delay(thread.delays, &Delays::committing);
  const auto at = after ? std::optional(*after + space_.span_of(*after)) : std::nullopt;
  const std::size_t count = space_.geometry.regions_for(bytes);
  supplier_.admit(thread, kind, space_.geometry.bytes_of(count), space_.geometry.bytes_of(count));
  const numa::Node node = space_.topology.current();
  const std::optional<numa::Node> named = thread.large_node;
  const auto nodes = named ? std::span(&*named, 1) : space_.locality.for_large(count);
  for (Source source = Source::any;;) {
    const Colour colour = space_.colour_of(kind);
    os::Vector<Frame> held;
    if (source == Source::any && may_take(count) && try_spend(count)) {
      held = space_.frames.claim(count, nodes, colour, source);
      if (held.empty()) budget_ += static_cast<std::ptrdiff_t>(count);
    }
    if (held.empty()) {
      const auto take = [&] {
        if (may_take(count)) held = space_.frames.claim(count, nodes, colour, source);
        budget_ = std::max<std::ptrdiff_t>(1, budget_ - std::ssize(held));
        return !held.empty();
      };
      if (!supplier_.collect_for(thread, count, take)) return std::nullopt;
      if (held.empty()) continue;
    }
    std::optional<RegionIndex> first;
    {
      const SafeScope safe(safepoints_, thread);
      first = space_.prepare_large(held, bytes, colour, at);
    }
    if (first) {
      after ? space_.add_tails(*after, held) : space_.open_large(*first, held, bytes, kind);
      for (const numa::Node each : nodes.first(std::min(count, nodes.size())))
        space_.service.note_demand(each);
      eden_[node].allocated += bytes;
      return space_.address_of(space_.geometry.start(*first));
    }
    for (const Frame frame : held) space_.frames.release(frame, os::Clock::now());
    budget_ += std::ssize(held);
    if (std::exchange(source, Source::committed) == Source::committed) return std::nullopt;
  }
}

void Allocator::close_eden() {
  for (Eden& eden : eden_) eden.region = nullptr;
  taken_from_holes_ = 0;
  const auto& threads = safepoints_.threads();
  for (MutatorThread* thread : threads) thread->sizer.on_collection(threads.size());
}

std::uint64_t Allocator::allocated_bytes() const {
  std::uint64_t total = 0;
  for (const Eden& eden : eden_) total += eden.allocated;
  return total;
}

}  // namespace tessera::runtime
