#include "runtime/memory/views.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "os/error.hpp"
#include "os/fatal.hpp"
#include "os/resources.hpp"

namespace tessera::runtime {
namespace {

constexpr std::array all_colours{Colour::plain, Colour::young0, Colour::young1, Colour::old0,
                                 Colour::old1};
constexpr auto mapped_colours =
    std::span(all_colours).first(barriers::single_view ? 1 : view_count);

constexpr Word address_space_end = Word{1} << 47;
constexpr unsigned max_offset_bits = 42;
constexpr std::size_t max_base_candidates = 4096;  ///< Bounds the search for free addresses.

constexpr std::uint8_t flag(Colour colour) { return static_cast<std::uint8_t>(1 << index(colour)); }

/// Small pages may run out partway through a frame, which is then known by its larger part.
const void* middle_of(os::Range range) { return range.part(range.bytes / 2, 0).data(); }

/// Trimming leaves more than half of each frame, so it can use as many frames again.
std::size_t with_spares(std::size_t heap_bytes) {
  return 2 * heap_bytes <= os::file_size_limit() ? 2 * heap_bytes : heap_bytes;
}

unsigned bits_for(std::size_t bytes) { return static_cast<unsigned>(std::bit_width(bytes - 1)); }

}  // namespace

Views::Views(std::size_t frames, std::size_t region_bytes, bool huge_pages)
    : file_(with_spares(frames * region_bytes)),
      geometry_{.region_shift = bits_for(region_bytes), .frames = frames, .paid_frames = frames},
      huge_pages_(huge_pages && region_bytes >= os::huge_page_bytes) {
  // For objects of two regions or more, first fit never needs more than log2(frames) times the
  // memory that it manages (Robson's bound), so a large area of that size cannot fail for
  // fragmentation. At least twice the heap lies beyond that, for objects to grow in. Where address
  // space is short, settle for less.
  const std::size_t heap_bytes = frames * region_bytes;
  const unsigned least = bits_for(2 * heap_bytes);
  unsigned bits = barriers::single_view
                      ? barriers::single_view_offset_bits
                      : std::min(max_offset_bits, bits_for((bits_for(frames) + 4) * heap_bytes));
  // Under RLIMIT_AS, leave half of the addresses to the side tables and the host. The file
  // takes as many as a view.
  const std::size_t allowed_view = os::address_space_limit() / (2 * (view_count + 1));
  while (!barriers::single_view && bits > least && std::size_t{1} << bits > allowed_view) --bits;
  while (bits < least || !try_reserve(bits)) {
    if (barriers::single_view || bits-- <= least) {
      os::throw_error(
          "tessera: no address space for the heap's views (see ulimit -v and -l, and "
          "vm.max_map_count)",
          ENOMEM);
    }
  }
  if (geometry_.regions() >= 4 * frames) geometry_.frames = with_spares(heap_bytes) / region_bytes;
  for (const os::Mapping& view : mappings_) {
    if (!file_.map(view.range(), 0))
      os::throw_error("tessera: mapping the heap's memfd (see vm.max_map_count)");
  }
  uses_ = os::ZeroedVector<Use>(geometry_.regions());
  dumped_ = os::ZeroedVector<Dumped>(geometry_.frames);
}

bool Views::try_reserve(unsigned offset_bits) {
  const std::size_t view_bytes = std::size_t{1} << offset_bits;
  geometry_.offset_mask = view_bytes - 1;
  geometry_.fixed_bits = ~(geometry_.colour_mask() | geometry_.offset_mask) | (word_bytes - 1);
  // The base has no colour bits. Candidates are spread over the whole address space, because a
  // sanitizer may have taken most of it.
  const std::size_t step = std::max(view_bytes << 4, address_space_end / max_base_candidates);
  for (Word base = step; base < address_space_end; base += step) {
    geometry_.base = base;
    mappings_.clear();
    for (const Colour colour : mapped_colours) {
      auto view = os::Mapping::reserve({base | geometry_.bit(colour), view_bytes});
      if (!view) break;
      mappings_.push_back(std::move(*view));
    }
    if (mappings_.size() == mapped_colours.size()) return file_.reach(view_bytes);
  }
  return false;
}

os::Range Views::range(Interval heap, Colour colour) const {
  return {reinterpret_cast<Word>(memory_at(geometry_.address(heap.begin, colour))), heap.bytes()};
}

bool Views::set_access(Interval heap, os::Access access) const {
  return std::ranges::all_of(
      mapped_colours, [&](Colour colour) { return os::protect(range(heap, colour), access); });
}

/// The policy belongs to the file's offsets, and outlasts the mapping that it was set through. Set
/// through a view, it would split that at every region.
void Views::prefer(os::Extent extent, const numa::Topology& topology, numa::Node node) const {
  // Without a window, the frame is known by wherever it lands.
  if (const auto window = file_.window(extent)) topology.prefer(window->range(), node);
}

Backing Views::commit(Frame frame, Colour colour, const numa::Topology& topology,
                      numa::Node& node) {
  const Interval heap = interval(home_of(frame));
  if (topology.is_spread()) prefer(extent_of(frame), topology, node);
  const Backing backing =
      end_commit(frame, colour,
                 set_access(heap, os::Access::read_write) ? back(frame, colour) : Backing::none);
  if (backing != Backing::none && topology.is_spread())
    node = topology.node_of(middle_of(range(heap, colour))).value_or(node);
  return backing;
}

Backing Views::commit_on_touch(Frame frame, Colour colour) {
  const bool is_open = set_access(interval(home_of(frame)), os::Access::read_write);
  return end_commit(frame, colour, is_open ? Backing::on_touch : Backing::none);
}

Backing Views::back(Frame frame, Colour colour) const {
  const os::Range pages = range(interval(home_of(frame)), colour);
  if (huge_pages_ && os::MemoryFile::commit_huge(pages)) return Backing::huge_pages;
  return os::MemoryFile::commit(pages) ? Backing::small_pages : Backing::none;
}

Backing Views::end_commit(Frame frame, Colour colour, Backing backing) {
  if (backing == Backing::none) {
    was_refused_ = true;
    file_.punch(extent_of(frame));  // Any pages that stay hold only zeros.
    seal(frame);
    return backing;
  }
  dumped_[index(frame)].is_committed = true;
  os::advise(range(interval(home_of(frame)), Colour::plain), os::Advice::dump);
  serve(home_of(frame), colour);
  return backing;
}

std::optional<numa::Node> Views::move(Frame frame, const numa::Topology& topology,
                                      numa::Node node) {
  // Without privilege, the kernel moves only a page that is mapped exactly once.
  const Interval heap = interval(home_of(frame));
  const Colour used = serving(home_of(frame));
  const os::Range pages = range(heap, used);
  for (const Colour colour : mapped_colours) {
    if (range(heap, colour).begin != pages.begin)
      os::advise(range(heap, colour), os::Advice::drop_pages);
  }
  os::advise(pages, os::Advice::populate);
  touch(home_of(frame), used);
  topology.machine().kernel->move(pages, topology.kernel_id(node));
  return topology.node_of(middle_of(pages));
}

bool Views::trim(Frame frame, std::size_t kept_bytes) const {
  const os::Extent whole = extent_of(frame);
  return file_.punch({whole.offset + kept_bytes, whole.bytes - kept_bytes});
}

void Views::seal(Frame frame) {
  const Interval heap = interval(home_of(frame));
  dumped_[index(frame)].is_committed = false;
  set_access(heap, os::Access::none);  // If this fails the frame is only less well guarded.
  os::advise(range(heap, Colour::plain), os::Advice::no_dump);
  uses_[index(frame)].touched = 0;
}

bool Views::map_large(RegionIndex first, std::span<const Frame> frames) {
  for (std::size_t done = 0, run = 0; done < frames.size(); done += run) {
    const std::size_t start = index(frames[done]);
    for (run = 1; done + run < frames.size() && index(frames[done + run]) == start + run;) ++run;
    for (const Colour colour : mapped_colours) {
      if (!file_.map(range(interval(first + done, run), colour), geometry_.bytes_of(start))) {
        was_refused_ = true;
        return false;
      }
    }
    // A core dump holds the object once, at the addresses that it is known by.
    os::advise(range(interval(home_of(frames[done]), run), Colour::plain), os::Advice::no_dump);
    for (std::size_t i = done; i < done + run; ++i) dumped_[index(frames[i])].lent_to = first + i;
  }
  const Interval heap = interval(first, frames.size());
  os::advise(range(heap, Colour::plain), os::Advice::dump);
  if (set_access(heap, os::Access::read_write)) return true;
  was_refused_ = true;
  return false;
}

void Views::unmap_large(RegionIndex first, std::size_t count) {
  // Mapping the file's own offsets again lets the kernel merge the range with its neighbours.
  // If that fails, the old mapping is unused until the next large object replaces it.
  const Interval heap = interval(first, count);
  for (const Colour colour : mapped_colours) {
    [[maybe_unused]] const bool merged = file_.map(range(heap, colour), heap.begin.raw());
  }
  for (std::size_t i = 0; i < count; ++i) uses_[index(first + i)].touched = 0;
  // The frames may be changing hands. A lost race adds no more than one of them to a core dump.
  for (std::size_t frame = 0; frame < dumped_.size(); ++frame) {
    RegionIndex borrower = dumped_[frame].lent_to;
    if (index(borrower) - index(first) < count &&
        dumped_[frame].lent_to.compare_exchange_strong(borrower, {}) &&
        dumped_[frame].is_committed) {
      os::advise(range(interval(static_cast<RegionIndex>(frame)), Colour::plain), os::Advice::dump);
    }
  }
}

void Views::serve(RegionIndex region, Colour colour) {
  uses_[index(region)].serving = colour;
  touch(region, colour);
}

void Views::touch(RegionIndex region, Colour colour) {
  Use& use = uses_[index(region)];
  if ((use.touched |= flag(colour)) != flag(use.serving) && !barriers::single_view) stale_ = true;
}

bool Views::has_touched(RegionIndex region, Colour colour) const {
  return (uses_[index(region)].touched & flag(colour)) != 0;
}

void Views::serve_alone(RegionIndex region, Colour colour) {
  Use& use = uses_[index(region)];
  use.serving = colour;
  use.touched |= flag(colour);
  if (!barriers::single_view) drop_stale_page_tables(region);
}

void Views::map(RegionIndex region, Colour colour) const {
  os::advise(range(interval(region), colour), os::Advice::populate_to_read);
}

void Views::drop_stale_page_tables() {
  if (!stale_.exchange(false)) return;
  for (std::size_t i = 0; i < uses_.size(); ++i)
    drop_stale_page_tables(static_cast<RegionIndex>(i));
}

void Views::drop_stale_page_tables(RegionIndex region) {
  Use& use = uses_[index(region)];
  const std::uint8_t kept = flag(use.serving);
  if ((use.touched & ~kept) == 0) return;
  const unsigned stale = use.touched.fetch_and(kept) & ~unsigned{kept};
  for (const Colour colour : mapped_colours) {
    if ((stale & flag(colour)) != 0)
      os::advise(range(interval(region), colour), os::Advice::drop_pages);
  }
}

void Views::guard(Interval heap, Colour colour, os::Access access) const {
  if (heap.bytes() != 0 && !os::protect(range(heap, colour), access)) {
    os::fatal("verify=stress: mprotect failed; raise vm.max_map_count");
  }
}

}  // namespace tessera::runtime
