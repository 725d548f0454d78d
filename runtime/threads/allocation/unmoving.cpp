// Allocation inside a NoMove scope, which must reach no safepoint. It pays no heed to the budget or
// to pacing, and settles both when the scope ends.
#include "runtime/threads/allocation/allocator.hpp"

namespace tessera::runtime {

std::optional<Address> Allocator::allocate_small_unmoving(MutatorThread& thread,
                                                          std::size_t bytes) {
  const DelayScope delay(thread.delays, &Delays::committing);
  retire_buffer(thread);
  const numa::Node node = space_.locality.for_buffer();
  Eden& eden = eden_[node];
  const std::size_t wanted =
      std::max(bytes, std::min(thread.sizer.buffer_bytes(), space_.geometry.region_bytes() / 4));
  std::optional<Interval> room;
  while (!(room = take_collected(eden, node, bytes, wanted)) && may_take(1) &&
         space_.frames.grow(node)) {
  }
  if (!room) {
    const os::Vector<Frame> spare = reserve.take(thread, 1);
    if (spare.empty()) return std::nullopt;
    --budget_;
    // The whole region, so that no other thread takes from what this one was promised.
    room = carve(&space_[space_.open(spare.front(), RegionKind::eden)], bytes,
                 space_.geometry.region_bytes());
  }
  eden.allocated += room->bytes();
  space_.landmarks.note(room->begin);
  thread.sizer.on_taken(room->bytes());
  thread.no_move.unadmitted[static_cast<std::size_t>(RegionKind::eden)] += room->bytes();
  const Address object = space_.geometry.address(room->begin, space_.colours.young);
  thread.top = (object + bytes).raw();
  thread.buffer_end = (object + room->bytes()).raw();
  return object;
}

std::optional<Address> Allocator::allocate_large_unmoving(MutatorThread& thread, RegionKind kind,
                                                          std::size_t bytes) {
  const DelayScope delay(thread.delays, &Delays::committing);
  const std::size_t count = space_.geometry.regions_for(bytes);
  const numa::Node node = space_.topology.current();
  const Colour colour = space_.colour_of(kind);
  os::Vector<Frame> held = space_.frames.claim(count, node, colour, FramePool::Source::any);
  if (held.empty() && (held = reserve.take(thread, count)).empty()) return std::nullopt;
  const std::optional<RegionIndex> first = space_.prepare_large(held, bytes, colour);
  if (!first) {
    for (const Frame frame : held) space_.frames.release(frame, os::Clock::now());
    return std::nullopt;
  }
  space_.open_large(*first, held, bytes, kind);
  budget_ -= std::ssize(held);
  eden_[node].allocated += bytes;
  thread.no_move.unadmitted[static_cast<std::size_t>(kind)] += space_.geometry.bytes_of(count);
  return space_.address_of(space_.geometry.start(*first));
}

void Allocator::settle(MutatorThread& thread) {
  for (const RegionKind kind : {RegionKind::eden, RegionKind::large_young, RegionKind::large_old}) {
    const std::size_t bytes =
        std::exchange(thread.no_move.unadmitted[static_cast<std::size_t>(kind)], 0);
    if (bytes == 0) continue;
    supplier_.admit(thread, kind, bytes, bytes);
    space_.service.note_demand(space_.topology.current());
    if (budget_ < 0) supplier_.collect_for(thread, 1, [] { return true; });
  }
}

}  // namespace tessera::runtime
