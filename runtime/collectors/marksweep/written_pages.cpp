#include "runtime/collectors/marksweep/written_pages.hpp"

namespace tessera::runtime::marksweep {

bool WrittenPages::watch() {
  const Layout& layout = space_.layout();
  const std::size_t known = std::exchange(watched_bytes_, layout.bytes);
  return known == layout.bytes || tracker_.watch({layout.base + known, layout.bytes - known});
}

std::span<const PageRun> WrittenPages::read() {
  const Layout& layout = space_.layout();
  written_.clear();
  tracker_.for_each_written(layout.range_of(space_.pages.extent()), [&](os::Range range) {
    const std::size_t first = (range.begin - layout.base) / os::page_bytes;
    written_.push_back({first, first + range.bytes / os::page_bytes});
  });
  return written_;
}

void WrittenPages::read_roots(os::FunctionRef<void(Visit)> for_each_root, Visit visit) {
  constexpr std::size_t worth_asking = 32 * kib;  // Scanning it takes as long as the system calls.
  ranges_.clear();
  for_each_root([&](os::Range range) {
    if (range.bytes < worth_asking) return visit(range);
    // A page at either end may be shared with other roots.
    const Word end = range.begin + range.bytes;
    const Word low = round_up(range.begin, os::page_bytes);
    const Word high = end / os::page_bytes * os::page_bytes;
    visit({range.begin, low - range.begin});
    visit({high, end - high});
    ranges_.push_back({low, high - low});
  });
  tracker_.renew(ranges_, visit);
}

/// A page that is about to be allocated in would only take a fault and be written again.
bool WrittenPages::is_worth_protecting(Page page, std::size_t number, Field survivors) const {
  const Bits* const bits = space_.layout().bits_of(page.span);
  if (page.size == SizeClass::large) return bits->*survivors != 0;
  const Shape shape = shape_of(page.size);
  const std::size_t offset = (number - page.span) * os::page_bytes;
  const std::size_t first = shape.slot_at(offset) / 64;
  const std::size_t last =
      std::min(shape.slot_at(offset + os::page_bytes - 1) / 64, shape.groups() - 1);
  bool has_survivors = false;
  bool has_room = false;
  for (std::size_t group = first; group <= last; ++group) {
    const std::uint64_t kept = bits[group].*survivors;
    has_survivors |= kept != 0;
    has_room |= usable_slots({kept, 0, 0}, shape.slots_in(group)) != 0;
  }
  const Span& span = space_.layout().spans[page.span];
  return has_survivors && !(has_room && (span.is_recent != 0 || span.state == Span::State::owned));
}

std::size_t WrittenPages::protect(Field survivors, bool is_exact) {
  // Going over this many pages that are protected already costs about as much as another call.
  const std::size_t longest_gap = is_exact ? 0 : 32 * os::page_bytes;
  const Layout& layout = space_.layout();
  std::size_t count = 0;
  bool can_extend = false;  // No page since the last range is to stay open.
  ranges_.clear();
  for (const PageRun run : written_) {
    for (std::size_t number = run.begin; number < run.end; ++number) {
      const Page page = layout.page(number);
      const bool protects = page.scan != Scan::none && !space_.kinds[index(page.kind)].calls_host &&
                            is_worth_protecting(page, number, survivors);
      const Word address = layout.address_of(number);
      if (protects && can_extend &&
          address - ranges_.back().begin - ranges_.back().bytes <= longest_gap) {
        ranges_.back().bytes = address + os::page_bytes - ranges_.back().begin;
      } else if (protects) {
        ranges_.push_back({address, os::page_bytes});
      }
      can_extend = protects;
      count += protects ? 1 : 0;
    }
  }
  tracker_.protect_watched(ranges_);
  return count;
}

void WrittenPages::open_free_pages() {
  constexpr std::size_t fewest_pages = 8;  // Their faults cost a few times what the call does.
  std::size_t left = 128 * mib / os::page_bytes;  // About two milliseconds' worth.
  ranges_.clear();
  space_.pages.for_each_free_run([&](PageRun run) {
    run.end = std::min(run.end, run.begin + left);
    if (run.size() < fewest_pages) return;
    ranges_.push_back(space_.layout().range_of(run));
    left -= std::min(left, run.size() + 2 * fewest_pages);
  });
  tracker_.unprotect(ranges_);
}

}  // namespace tessera::runtime::marksweep
