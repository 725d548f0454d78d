#include "runtime/memory/space.hpp"

#include <algorithm>
#include <cstring>

#include "os/error.hpp"

namespace tessera::runtime {

Space::Space(const Options& options, const numa::Topology& nodes)
    : topology(nodes),
      views(options.heap / options.region, options.region, options.huge_pages),
      geometry(views.geometry()),
      // No collector listens, so the threads' full buffers are thrown away.
      recording(options.barrier == Barrier::scan_marking ? Recording::overwritten_anywhere
                                                         : Recording::nothing),
      side_addresses(geometry, {ObjectStarts::ratio, Landmarks::ratio, LiveMap::ratio,
                                decltype(blocks)::ratio, CardTable::ratio, CardTable::ratio}),
      starts(geometry, &side_addresses),
      landmarks(geometry, &side_addresses),
      live_map(geometry, &side_addresses),
      blocks(geometry, &side_addresses),
      frames(views, topology, options.verify == Verify::stress),
      locality(*this, options.numa),
      open_old(topology),
      first_cards_(geometry, &side_addresses),
      region_memory_(geometry.regions() * sizeof(Region), os::Access::read_write),
      regions_(static_cast<Region*>(region_memory_.range().data())),
      large_area_(views, frames),
      guarded_(options.verify == Verify::stress && !barriers::single_view),
      kernel_barrier_(options.barrier == Barrier::kernel),
      reads_cards_(options.barrier == Barrier::code),
      service(views, frames, large_area_, topology,
              {.keeps_memory = options.pretouch,
               .idle_after = options.uncommit_delay,
               .soft_frames = options.soft_heap / options.region}) {
  frames.shadow_with(first_cards_);
  frames.shadow_with(starts);
  frames.shadow_with(landmarks);
  frames.shadow_with(live_map);
  frames.shadow_with(blocks);
  if (!topology.is_spread() && !options.pretouch) blocks.expect_seldom_use();
  os::advise(region_memory_.range(), os::Advice::no_huge_pages);
  if (!topology.is_spread() && !guarded_ && !kernel_barrier_ && !views.file().may_refuse_touch())
    frames.allow_small_start();
}

void Space::add_card_table() {
  swapped_cards_ = &second_cards_.emplace(geometry, &side_addresses);
  frames.shadow_with(*second_cards_);
}

void Space::pretouch() {
  // A huge page of a table would hold the shares of regions on different nodes.
  if (geometry.region_bytes() >= os::huge_page_bytes && !topology.is_spread()) {
    for (const SideMemory* table : frames.tables()) {
      table->use_huge_pages({Offset(), Offset(geometry.bytes_of(geometry.paid_frames))});
    }
  }
  for (std::size_t i = 0; i < geometry.paid_frames; ++i) {
    if (!frames.grow(locality.round()[i * locality.round().size() / geometry.paid_frames])) {
      os::throw_error("tessera: committing the whole heap for pretouch=on", ENOMEM);
    }
  }
}

void Space::set_up(RegionIndex region, Frame frame, RegionKind kind, RegionIndex head) {
  Region& state = (*this)[region];
  TESSERA_ASSERT("only-free-regions-open", state.kind == RegionKind::free);
  state.kind = kind;
  state.age = kind == RegionKind::survivor ? 1 : 0;
  state.node.store(frames.node_of(frame), std::memory_order_relaxed);
  state.owner.store(frames.wanted_on(frame), std::memory_order_relaxed);
  if (frames.node_of(frame) != frames.wanted_on(frame)) locality.count_spill();
  state.frame = frame;
  state.head = head;
  state.used = 0;
  state.live = 0;
  state.serial = ++serial_;
  serve(region, frame, colour_of((*this)[head].kind));
}

void Space::serve(RegionIndex region, Frame frame, Colour colour) {
  const bool is_new = !views.has_touched(region, colour);
  if (frames.is_huge(frame)) {
    // A huge page's one entry takes microseconds to move, so it is counted as resident exactly
    // once.
    views.serve_alone(region, colour);
  } else {
    views.serve(region, colour);
    // Reading would commit the pages that it has yet to touch, or has given back.
    if (frames.is_small() || frames.trimmed_bytes() != 0) return;
    // This may be in a pause, which would not otherwise touch so many pages.
    const Region& state = (*this)[region];
    if (state.is_large() || state.kind == RegionKind::large_tail ||
        geometry.region_bytes() > os::huge_page_bytes)
      return;
  }
  // Small pages are mapped many times as fast in one call as by a fault for each.
  if (is_new && colour != Colour::plain && !guarded_ && !kernel_barrier_) views.map(region, colour);
}

void Space::serve(RegionIndex region, Colour colour) {
  for (std::size_t i = 0; i < span_of(region); ++i)
    serve(region + i, (*this)[region + i].frame, colour);
}

RegionIndex Space::open(Frame frame, RegionKind kind) {
  const RegionIndex region = home_of(frame);
  TESSERA_ASSERT("open-regions-have-memory", frames.is_committed(frame));
  set_up(region, frame, kind, region);
  if (kind != RegionKind::old) landmarks.clear(extent_of(region));
  if (guarded_) views.open(extent_of(region), colour_of(kind));
  return region;
}

/// Of the side tables, only these are used throughout a large object.
void Space::place_cards(RegionIndex region, numa::Node node) const {
  const Interval heap{geometry.start(region), geometry.start(region + 1)};
  first_cards_.populate(heap, topology, node);
  if (second_cards_) second_cards_->populate(heap, topology, node);
}

std::optional<RegionIndex> Space::prepare_large(std::span<const Frame> held, std::size_t bytes,
                                                Colour colour, std::optional<RegionIndex> at) {
  os::Vector<bool> dirty;
  for (const Frame frame : held) {
    dirty.push_back(frames.is_committed(frame));
    if (!frames.commit(frame, colour)) return std::nullopt;
  }
  if (at && !views.map_large(*at, held)) return std::nullopt;
  const auto first = at ? at : held.size() == 1 ? home_of(held.front()) : large_area_.map(held);
  if (!first) return std::nullopt;

  const Colour view = guarded_ ? Colour::plain : colour;
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (*first != home_of(held.front())) {
      serve(home_of(held[i]), held[i], Colour::plain);
      if (topology.is_spread() && colour >= Colour::old0)
        place_cards(*first + i, frames.node_of(held[i]));
    }
    serve(*first + i, held[i], view);
    if (!dirty[i]) continue;
    std::memset(memory_at(geometry.address(geometry.start(*first + i), view)), 0,
                std::min(geometry.region_bytes(), bytes - geometry.bytes_of(i)));
  }
  return first;
}

void Space::open_large(RegionIndex first, std::span<const Frame> held, std::size_t bytes,
                       RegionKind kind) {
  for (std::size_t i = 0; i < held.size(); ++i) {
    set_up(first + i, held[i], i == 0 ? kind : RegionKind::large_tail, first);
  }
  (*this)[first].used = bytes;
  (*this)[first].owner = topology.current();
  if (guarded_) views.open(extent_of(first), colour_of(kind));
}

void Space::add_tails(RegionIndex head, std::span<const Frame> held) {
  const RegionIndex first = head + span_of(head);
  for (std::size_t i = 0; i < held.size(); ++i) {
    set_up(first + i, held[i], RegionKind::large_tail, head);
  }
}

void Space::lengthen_large(RegionIndex head, std::size_t bytes) {
  TESSERA_ASSERT("only-large-objects-grow", (*this)[head].is_large());
  const Offset end = objects_of(head).end;
  const Offset fresh = std::min(extent_of(head).end, geometry.start(head) + bytes);
  const Colour colour = colour_of((*this)[head].kind);
  const RegionIndex last = head + (span_of(head) - 1);
  frames.note_use((*this)[last].frame, fresh - geometry.start(last));
  std::memset(memory_at(geometry.address(end, colour)), 0, fresh - end);
  // Publishes the zeros and the tails to collector threads, which scan no further than this says.
  (*this)[head].used = bytes;
  if (!guarded_) return;
  const bool is_off_colour =
      known_address(geometry.start(head)) != address_of(geometry.start(head));
  views.open(extent_of(head), colour);
  if (is_off_colour) {
    views.open(extent_of(head), colours.flipped().of((*this)[head].is_young() ? Generation::young
                                                                              : Generation::old));
  }
}

void Space::make_old(RegionIndex region) {
  Region& state = (*this)[region];
  state.kind = state.is_large() ? RegionKind::large_old : RegionKind::old;
  serve(region, colours.old);
}

void Space::free(RegionIndex region, os::Instant now) {
  Region& state = (*this)[region];
  TESSERA_ASSERT("only-objects-are-freed", state.is_young() || state.is_old());
  if (state.is_old()) cards().clear(extent_of(region));
  state.mark_top = 0;
  if (open_old[state.node] == region) open_old[state.node].reset();
  const std::size_t span = span_of(region);
  for (std::size_t i = 0; i < span; ++i) {
    (*this)[region + i].kind = RegionKind::free;
    frames.release((*this)[region + i].frame, now);
  }
  if (span > 1) large_area_.retire(region);
}

void Space::begin_pause() {
  service.hold();
  if (!guarded_) return;
  for (const Colour colour :
       {colours.young, colours.old, colours.flipped().young, colours.flipped().old})
    views.open({Offset(), Offset(geometry.view_bytes())}, colour);
}

/// Calls `visit(Frame, bytes)` with the last frame of each region or large object, and how much of
/// that its objects take.
template <class Visit>
void Space::for_each_last_frame(Visit&& visit) const {
  for_each_region([&](RegionIndex at, const Region& region) {
    const std::size_t whole = span_of(at) - 1;
    visit((*this)[at + whole].frame, region.used - geometry.bytes_of(whole));
  });
}

/// A heap whose frames are all fuller than this leaves them is full enough.
std::size_t Space::least_tail() const { return geometry.region_bytes() / 16; }

bool Space::has_room_to_trim() const {
  if (young_holes_.fresh_bytes() + old_holes_.fresh_bytes() >= geometry.region_bytes()) return true;
  std::size_t bytes = 0;
  for_each_index([&](RegionIndex at) {
    const Region& region = (*this)[at];
    const std::size_t used = round_up(region.used, os::page_bytes);
    const std::size_t tail = round_up(used, geometry.region_bytes()) - used;
    if ((region.is_young() || region.is_old()) && tail >= least_tail()) bytes += tail;
  });
  return bytes / geometry.region_bytes() > frames.trimmed_bytes() / geometry.region_bytes();
}

void Space::trim() {
  young_holes_.give_back();
  old_holes_.give_back();
  for_each_last_frame([&](Frame frame, std::size_t bytes) {
    const std::size_t kept = round_up(bytes, os::page_bytes);
    if (kept + least_tail() <= frames.kept_bytes(frame)) frames.trim(frame, kept);
  });
}

void Space::end_pause() {
  if (frames.trimmed_bytes() != 0)
    for_each_last_frame([&](Frame frame, std::size_t bytes) { frames.note_use(frame, bytes); });
  if (!guarded_) return;
  for (const Colour colour :
       {colours.young, colours.old, colours.flipped().young, colours.flipped().old})
    guard_view(colour);
}

/// Closes what no reference points into. The rest is never closed, even for a moment, since a
/// thread outside the heap may be using a pinned object.
void Space::guard_view(Colour colour) const {
  os::Vector<RegionIndex> open;
  for_each_region([&](RegionIndex at, const Region& region) {
    if (colour_of(region.kind) == colour) open.push_back(at);
  });
  for (const AddressSet& pinned : off_colour) {
    pinned.for_each([&](Address object) {
      if ((object.raw() & geometry.bit(colour)) != 0) open.push_back(geometry.region(object));
    });
  }
  std::ranges::sort(open);
  Offset done;
  for (const RegionIndex at : open) {
    if (done < geometry.start(at)) views.close({done, geometry.start(at)}, colour);
    done = extent_of(at).end;
  }
  views.close({done, Offset(geometry.view_bytes())}, colour);
}

barriers::BarrierMasks Space::barrier_masks() const {
  const Word good_old = geometry.bit(colours.old);
  const Word good = geometry.bit(colours.young) | good_old;
  const auto in_use = [&](Generation generation) {
    const bool has_both = reads_cards_ && !off_colour[index(generation)].empty();
    return geometry.bits(generation) & (has_both ? ~Word{0} : good);
  };
  const Word young = in_use(Generation::young);
  const Word old = in_use(Generation::old);
  const bool anywhere = recording == Recording::overwritten_anywhere;
  const Word bad = ~(geometry.base | good | geometry.offset_mask);
  const bool tracks = recording == Recording::tracked || watches_large;
  const bool diverts = recording != Recording::nothing || tracks || lists_slots || is_frozen;
  return {.bad = bad,
          .watched = kernel_barrier_         ? 0
                     : anywhere || is_frozen ? young | old
                                             : old,
          // The inline path finds the card of a slot only in the present old view, and not that
          // of one off colour or of a Field outside the heap.
          .diverted = diverts ? ~Word{0} : bad,
          .remembered = young,
          .cards = cards().biased_for(geometry.address(Offset(), colours.old)),
          .snapshot = anywhere || recording == Recording::overwritten_in_old ? old : 0,
          .tracked = tracks ? old : 0};
}

std::size_t Space::side_table_bytes() const {
  std::size_t bytes =
      (frames.high_water() + large_area_.high_water() - geometry.frames) * sizeof(Region);
  for (const SideMemory* table : frames.tables()) {
    bytes += table->bytes_for(geometry.bytes_of(frames.committed()));
  }
  return bytes;
}

}  // namespace tessera::runtime
