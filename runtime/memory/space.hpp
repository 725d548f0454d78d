#pragma once

#include <functional>
#include <optional>
#include <span>

#include "runtime/memory/address_set.hpp"
#include "runtime/memory/card_table.hpp"
#include "runtime/memory/frame_pool.hpp"
#include "runtime/memory/holes.hpp"
#include "runtime/memory/landmarks.hpp"
#include "runtime/memory/large_area.hpp"
#include "runtime/memory/live_map.hpp"
#include "runtime/memory/locality.hpp"
#include "runtime/memory/memory_service.hpp"
#include "runtime/memory/object_starts.hpp"
#include "runtime/memory/region.hpp"
#include "runtime/memory/views.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// What the store barrier records, besides young references in old objects.
enum class Recording : std::uint8_t {
  nothing,
  overwritten_anywhere,  ///< Old references that are overwritten.
  overwritten_in_old,    ///< The same, but only in old objects.
  tracked,               ///< References, in old objects, to regions that have a remembered set.
};

/// A heap's memory: its regions, and the tables that shadow them.
class Space {
 public:
  /// `options` has been completed by `resolve`.
  Space(const Options& options, const numa::Topology& nodes);

  /// Commits every frame, spread evenly over the nodes. Throws std::system_error.
  void pretouch();

  Region& operator[](RegionIndex region) const { return regions_[index(region)]; }

  /// Calls `visit(RegionIndex)` for each region in use, and for some that are free.
  template <class Visit>
  void for_each_index(Visit&& visit) const {
    const auto sweep = [&](std::size_t from, std::size_t to) {
      for (; from < to; ++from) visit(static_cast<RegionIndex>(from));
    };
    sweep(0, frames.high_water());
    sweep(geometry.frames, large_area_.high_water());
    large_area_.for_each_roomy(visit);
  }

  /// Calls `visit(RegionIndex, Region&)` for each region in use, but not for large objects' tails.
  /// Only in a pause.
  template <class Visit>
  void for_each_region(Visit&& visit) const {
    for_each_index([&](RegionIndex at) {
      if (Region& region = (*this)[at]; region.is_young() || region.is_old()) visit(at, region);
    });
  }

  /// Less the regions' worth of holes in them.
  [[nodiscard]] std::size_t old_regions() const {
    std::size_t count = 0;
    for_each_region(
        [&](RegionIndex at, const Region& region) { count += region.is_old() ? span_of(at) : 0; });
    return count - (old_holes_.bytes() >> geometry.region_shift);
  }

  /// What a region's objects cover, and that rounded up to whole regions.
  [[nodiscard]] Interval objects_of(RegionIndex region) const {
    return {geometry.start(region), geometry.start(region) + (*this)[region].used};
  }
  [[nodiscard]] Interval extent_of(RegionIndex region) const {
    return {geometry.start(region), geometry.start(region + span_of(region))};
  }
  [[nodiscard]] std::size_t span_of(RegionIndex region) const {
    return (*this)[region].is_large() ? geometry.regions_for((*this)[region].used) : 1;
  }

  [[nodiscard]] Colour colour_of(RegionKind kind) const {
    return kind <= RegionKind::large_young ? colours.young : colours.old;
  }

  /// The view through which a pause writes to the objects that the program knows by `colour`. Under
  /// barrier=kernel the old view is write-protected, and only the program's writes are to show.
  [[nodiscard]] Colour writable(Colour colour) const {
    return kernel_barrier_ && colour >= Colour::old0 ? Colour::plain : colour;
  }

  /// `offset` in the present view of its generation.
  [[nodiscard]] Address address_of(Offset offset) const {
    return geometry.address(offset, colour_of((*this)[(*this)[geometry.region(offset)].head].kind));
  }

  /// The address that the object at `start` is known by, which differs if it is off colour.
  [[nodiscard]] Address known_address(Offset start) const {
    return known_address(
        start, (*this)[geometry.region(start)].is_young() ? Generation::young : Generation::old);
  }
  [[gnu::always_inline]] [[nodiscard]] Address known_address(Offset start,
                                                             Generation generation) const {
    const Address present = geometry.address(start, colours.of(generation));
    const Address other(present.raw() ^ geometry.bits(generation));
    return off_colour[index(generation)].contains(other) ? other : present;
  }

  [[nodiscard]] numa::Node node_of(Word reference) const {
    return (*this)[geometry.region(Address(reference))].node.load(std::memory_order_relaxed);
  }
  [[nodiscard]] numa::Node node_of(Offset offset) const {
    return (*this)[geometry.region(offset)].node.load(std::memory_order_relaxed);
  }
  /// The node that the object which holds `slot` belongs to.
  [[nodiscard]] numa::Node owner_of(Address slot) const {
    return (*this)[(*this)[geometry.region(slot)].head].owner.load(std::memory_order_relaxed);
  }

  /// Says that a region, or a whole large object, is used through `colour` from now on.
  void serve(RegionIndex region, Colour colour);
  /// The same for one region of a large object.
  void serve_part(RegionIndex part, Colour colour) { serve(part, (*this)[part].frame, colour); }

  /// Brings a committed frame into use for small objects.
  RegionIndex open(Frame frame, RegionKind kind);

  /// Whether taking `bytes` from eden's region, if any, should end a small start (see FramePool).
  [[nodiscard]] bool is_outgrown_by(const Region* eden, std::size_t bytes) const {
    // Faulting in this much takes about as long as committing a huge page.
    constexpr std::size_t small_start_bytes = 256 * kib;
    return frames.is_small() && eden != nullptr && eden->used + bytes > small_start_bytes;
  }

  /// Gives `held` frames contiguous addresses and zeroes the first `bytes`. This takes long, so it
  /// touches nothing that a pause does. Returns none if the kernel refuses. The addresses start
  /// `at` those that `widen_large` has given, if it has.
  std::optional<RegionIndex> prepare_large(std::span<const Frame> held, std::size_t bytes,
                                           Colour colour, std::optional<RegionIndex> at = {});
  void open_large(RegionIndex first, std::span<const Frame> held, std::size_t bytes,
                  RegionKind kind);

  // A large object grows where it is, in three steps. No pause comes between the last two.
  /// Takes addresses for `count` regions in all, if it can. Like `prepare_large`, it may take long.
  [[nodiscard]] bool widen_large(RegionIndex head, std::size_t count) {
    return large_area_.widen(head, count);
  }
  /// Puts prepared frames into use after the object's last region.
  void add_tails(RegionIndex head, std::span<const Frame> held);
  /// Has the object cover `bytes`, of which the new ones are zero.
  void lengthen_large(RegionIndex head, std::size_t bytes);

  /// Whether `trim` would free a frame. For a running thread.
  [[nodiscard]] bool has_room_to_trim() const;

  void clear_marks(RegionIndex region) const {
    const Offset start = geometry.start(region);
    const Interval marked{
        start, start + ((*this)[region].is_large() ? LiveMap::covers : geometry.region_bytes())};
    live_map.clear(marked);
    locality.forget(marked);
  }

  // Only in a pause.
  /// Gives back the memory of holes, and that between the objects of each region and its end, for
  /// other frames to use. Objects that are a little over a half or a third of a region leave nearly
  /// as much unused.
  void trim();
  void make_old(RegionIndex region);
  void free(RegionIndex region, os::Instant now);

  /// Under verify=stress, memory is accessible only where a reference may point, except in pauses.
  void begin_pause();
  void end_pause();

  [[nodiscard]] bool is_guarded() const { return guarded_; }

  /// The table that the barrier dirties.
  [[nodiscard]] const CardTable& cards() const { return *cards_; }
  /// The other table, if there is one. It is clean except between a swap and the end of a sweep.
  [[nodiscard]] const CardTable* swapped_cards() const { return swapped_cards_; }
  /// Only before the first commit.
  void add_card_table();
  /// With the turn. Threads go on using the other table until they get new masks.
  void swap_cards() { std::swap(cards_, swapped_cards_); }

  /// Below this place in an old region, an unmarked object is dead and must not be read.
  [[nodiscard]] Offset trusted_from(RegionIndex region) const {
    return geometry.start(region) + (marks_are_final ? (*this)[region].mark_top.load() : 0);
  }

  [[nodiscard]] barriers::BarrierMasks barrier_masks() const;
  Holes& holes(Generation generation) {
    return generation == Generation::young ? young_holes_ : old_holes_;
  }
  /// The regions in use, and those that are not, if holes are counted as free.
  [[nodiscard]] std::size_t used_regions() const {
    return frames.used() - std::min(frames.used(), hole_bytes() >> geometry.region_shift);
  }
  [[nodiscard]] std::size_t unused_regions() const {
    return frames.unused() + (hole_bytes() >> geometry.region_shift);
  }
  [[nodiscard]] std::size_t used_bytes() const { return geometry.bytes_of(used_regions()); }
  [[nodiscard]] std::size_t committed_bytes() const { return less_trimmed(frames.committed()); }
  /// The memory that so many frames take, if they include all that are in use.
  [[nodiscard]] std::size_t less_trimmed(std::size_t count) const {
    return geometry.bytes_of(count) - std::min(geometry.bytes_of(count), frames.trimmed_bytes());
  }
  [[nodiscard]] std::size_t card_table_bytes() const {
    return (second_cards_ ? 2 : 1) * first_cards_.bytes_for(geometry.bytes_of(frames.committed()));
  }
  [[nodiscard]] std::size_t side_table_bytes() const;

  const numa::Topology& topology;
  Views views;
  const Geometry geometry;
  Colours colours;
  /// By generation: the pinned objects that have kept the colour from before its last flip, which
  /// makes the load barrier take each reference to them for stale. Changed only in a pause.
  std::array<AddressSet, 2> off_colour;
  Recording recording;  ///< Changed only with the turn.
  /// Old slots with young references are listed one by one, and not by their cards. Changed only
  /// in a pause.
  bool lists_slots = false;
  /// Stores of references to watched large objects are recorded. See regional::LargeWatch.
  std::atomic<bool> watches_large{false};
  bool is_frozen = false;  ///< Every store is diverted, for a walk. Changed only with the turn.
  bool marks_are_final = false;  ///< From the end of marking until dead objects are scrubbed.
  SideAddresses side_addresses;
  ObjectStarts starts;
  Landmarks landmarks;
  LiveMap live_map;                               ///< Clear except while something is being traced.
  std::function<void(Offset)> on_awaited_marked;  ///< See Header::is_awaited.

  /// For compaction: the live bytes in a region before each entry of the live map.
  SideTable<std::uint32_t, 9> blocks;
  FramePool frames;
  Locality locality;

  /// The old region on each node that promotion goes on filling.
  numa::PerNode<std::optional<RegionIndex>> open_old;

 private:
  void set_up(RegionIndex region, Frame frame, RegionKind kind, RegionIndex head);
  void serve(RegionIndex region, Frame frame, Colour colour);
  template <class Visit>
  void for_each_last_frame(Visit&& visit) const;
  [[nodiscard]] std::size_t least_tail() const;
  [[nodiscard]] std::size_t hole_bytes() const { return young_holes_.bytes() + old_holes_.bytes(); }
  void guard_view(Colour colour) const;
  void place_cards(RegionIndex region, numa::Node node) const;

  Holes young_holes_{geometry, frames, topology};
  Holes old_holes_{geometry, frames, topology};
  CardTable first_cards_;
  std::optional<CardTable> second_cards_;
  const CardTable* cards_ = &first_cards_;
  const CardTable* swapped_cards_ = nullptr;
  os::Mapping region_memory_;
  Region* regions_;
  LargeArea large_area_;
  bool guarded_;
  bool kernel_barrier_;
  bool reads_cards_;  ///< Those that the program's own code marks.
  std::atomic<std::uint64_t> serial_{0};

 public:
  MemoryService service;  ///< Last, so that its thread ends first.
};

}  // namespace tessera::runtime
