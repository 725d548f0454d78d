#include "runtime/collectors/marksweep/page_heap.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <cstring>

#include "os/error.hpp"

namespace tessera::runtime::marksweep {
namespace {

constexpr std::size_t most_pages = PageHeap::most_bytes / os::page_bytes;

/// A small program stays in small pages, since a huge one would add a tenth to its memory.
constexpr std::size_t small_paged_bytes = 16 * mib;
/// A program that does next to nothing touches only a page of each span.
constexpr std::size_t unpopulated_bytes = 256 * kib;

/// Each table's place from the heap's base, and its bytes for each page.
struct Table {
  [[nodiscard]] os::Range part(Word base, PageRun run) const {
    return {base + offset + run.begin * entry_bytes, run.size() * entry_bytes};
  }

  std::size_t offset;
  std::size_t entry_bytes;
};
constexpr Table page_table{PageHeap::most_bytes + gib, sizeof(Page)};
constexpr Table span_table{page_table.offset + most_pages * sizeof(Page), sizeof(Span)};
constexpr Table bits_table{span_table.offset + most_pages * sizeof(Span),
                           groups_per_page * sizeof(Bits)};
constexpr std::array side_tables{page_table, span_table, bits_table};

/// The top byte of these addresses is a rare control character, so text seldom looks like one.
Word candidate_base(std::size_t attempt) {
  constexpr Word lowest = Word{0x11} << 40;
  constexpr Word spread = Word{0x08} << 40;
  constexpr Word mixer = 0x9E37'79B9'7F4A'7C15;
  const Word seed = reinterpret_cast<Word>(&candidate_base) + attempt;  // As random as the loader.
  return lowest + (seed * mixer >> 16) % spread / os::huge_page_bytes * os::huge_page_bytes;
}

/// The kernel does not count this memory when it is mapped, so it would grant any amount.
bool could_ever_fit(std::size_t bytes) {
  struct sysinfo machine {};
  return ::sysinfo(&machine) != 0 ||
         bytes / machine.mem_unit <= machine.totalram + machine.totalswap;
}

}  // namespace

bool PageHeap::open(Settings settings) {
  constexpr std::size_t attempts = 16;
  settings_ = settings;
  for (std::size_t attempt = 0; attempt < attempts; ++attempt) {
    const Word base = candidate_base(attempt);
    layout_ = {base, 0, reinterpret_cast<std::uint64_t*>(base + page_table.offset),
               reinterpret_cast<Bits*>(base + bits_table.offset),
               reinterpret_cast<Span*>(base + span_table.offset)};
    if (map_more(small_paged_bytes)) {
      free_.assign({0, 1}, false);
      return true;
    }
  }
  return false;
}

bool PageHeap::map_more(std::size_t bytes) {
  const os::SavedErrno saved;
  if (bytes > most_bytes - layout_.bytes) return false;
  const PageRun added{mapped_pages(), mapped_pages() + bytes / os::page_bytes};
  const os::Range range = layout_.range_of(added);
  std::array<std::optional<os::Mapping>, side_tables.size() + 1> parts;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = os::Mapping::reserve(i == 0 ? range : side_tables[i - 1].part(layout_.base, added));
    if (!parts[i] || !os::protect(parts[i]->range(), os::Access::read_write)) return false;
  }
  if (settings_.is_executable &&
      ::mprotect(range.data(), range.bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    return false;
  for (std::optional<os::Mapping>& part : parts) part->release();
  const bool is_huge = settings_.has_huge_pages && added.begin != 0;
  os::advise(range, is_huge ? os::Advice::huge_pages : os::Advice::no_huge_pages);

  free_.grow_to(added.end);
  touched_.grow_to(added.end);
  make_free(added);
  __atomic_store_n(&layout_.bytes, layout_.bytes + bytes, __ATOMIC_RELEASE);
  return true;
}

bool PageHeap::grow(std::size_t pages) {
  constexpr std::size_t growth_divisor = 4;
  const std::size_t needed = round_up(pages * os::page_bytes, os::huge_page_bytes);
  const std::size_t usual = round_up(layout_.bytes / growth_divisor, os::huge_page_bytes);
  return could_ever_fit(needed) && ((usual > needed && map_more(usual)) || map_more(needed));
}

PageNumber PageHeap::search(std::size_t count) {
  if (const std::size_t freed = std::exchange(lowest_freed_, SIZE_MAX); freed != SIZE_MAX) {
    for (std::size_t n = 0; n < hinted_sizes; ++n)
      search_from_[n] =
          std::min(search_from_[n], static_cast<PageNumber>(freed - std::min(freed, n)));
  }
  const std::size_t end = mapped_pages();
  std::size_t at = search_from_[std::min(count, hinted_sizes) - 1];
  while ((at = free_.find({at, end}, true)) + count <= end) {
    const std::size_t taken = free_.find({at, at + count}, false);
    if (taken == at + count) break;
    at = taken;
  }
  if (count <= hinted_sizes) search_from_[count - 1] = static_cast<PageNumber>(at);
  return at + count <= end ? static_cast<PageNumber>(at) : 0;
}

void PageHeap::make_free(PageRun run) {
  if (free_.assign(run, true) != 0) lowest_freed_ = std::min(lowest_freed_, run.begin);
}

void PageHeap::close_lanes() {
  for (PageRun& lane : lanes_) make_free(std::exchange(lane, {}));
}

PageNumber PageHeap::find_run(std::size_t count, Lane lane) {
  PageRun own;
  PageRun& rest = lane != Lane::none ? lanes_[static_cast<std::size_t>(lane)] : own;
  if (rest.size() < count) {
    make_free(std::exchange(rest, {}));
    PageNumber first = search(count);
    if (first == 0 && !grow(count)) blacklist({});
    if (first == 0 && (first = search(count)) == 0) return 0;
    // In a small heap, what the other lane holds would be too large a part.
    constexpr std::size_t longest_lane = 64;
    constexpr std::size_t share_divisor = 32;
    const std::size_t wanted =
        lane != Lane::none ? std::max(count, std::min(longest_lane, top_ / share_divisor)) : count;
    rest = {first, free_.find({first, std::min(first + wanted, mapped_pages())}, false)};
    free_.assign(rest, false);
  }
  return static_cast<PageNumber>(std::exchange(rest.begin, rest.begin + count));
}

PageHeap::Taken PageHeap::take(std::size_t count, Lane lane, bool clears) {
  const PageNumber first = count < most_pages ? find_run(count, lane) : 0;
  if (first == 0) return {};
  const PageRun run{first, first + count};
  if (clears) {
    touched_.for_each_run(run, [&](PageRun stale) {
      std::memset(layout_.range_of(stale).data(), 0, layout_.range_of(stale).bytes);
    });
  }
  const std::size_t untouched = touched_.assign(run, true);
  committed_ += untouched;
  used_ += count;
  top_ = std::max(top_, run.end);
  return {first, clears || untouched == count};
}

void PageHeap::give_back(PageRun run) {
  make_free(run);
  used_ -= run.size();
}

void PageHeap::populate(PageRun run) const {
  const std::size_t offset = run.begin * os::page_bytes;
  if (offset < unpopulated_bytes || (settings_.has_huge_pages && offset >= small_paged_bytes))
    return;
  const os::SavedErrno saved;
  os::advise(layout_.range_of(run), os::Advice::populate);
}

os::Range PageHeap::take_pages_ahead() {
  constexpr std::size_t share_divisor = 20;
  constexpr std::size_t most = 3 * os::huge_page_bytes;
  const std::size_t top = round_up(top_ * os::page_bytes, os::huge_page_bytes);
  const std::size_t lead =
      std::min(most, committed_bytes() / share_divisor) / os::huge_page_bytes * os::huge_page_bytes;
  const std::size_t begin = std::max(top, ahead_bytes_);
  const std::size_t end = std::min(top + lead, layout_.bytes);
  if (begin >= end || !settings_.has_huge_pages) return {};
  ahead_bytes_ = end;
  return {layout_.base + begin, end - begin};
}

void PageHeap::blacklist(std::span<const PageNumber> suspects) {
  for (const PageNumber page : blacklisted_) make_free({page, page + 1U});
  close_lanes();
  blacklisted_.clear();
  // Each may spoil a span's worth of its neighbours, so they are held to a small share.
  constexpr std::size_t few = 16;
  constexpr std::size_t share_divisor = 256;
  for (const PageNumber page : suspects) {
    if (blacklisted_.size() == few + used_ / share_divisor) break;
    if (free_.assign({page, page + 1U}, false) != 0) blacklisted_.push_back(page);
  }
}

void PageHeap::release(PageRun run) {
  if (!os::advise(layout_.range_of(run), os::Advice::drop_pages)) return;
  committed_ -= touched_.assign(run, false);
  // The entries of free pages are zero, or mean nothing.
  for (const Table& table : side_tables) {
    const os::Range part = table.part(layout_.base, run);
    const Word begin = round_up(part.begin, os::page_bytes);
    const Word end = (part.begin + part.bytes) / os::page_bytes * os::page_bytes;
    if (begin < end) os::advise({begin, end - begin}, os::Advice::drop_pages);
  }
}

void PageHeap::release_down_to(std::size_t bytes) {
  const std::size_t wanted = std::max(used_, bytes / os::page_bytes);
  if (committed_ <= wanted) return;
  const os::SavedErrno saved;
  const std::size_t top = top_ * os::page_bytes;
  if (bytes == 0 && top < layout_.bytes) {
    os::advise({layout_.base + top, layout_.bytes - top}, os::Advice::drop_pages);
    ahead_bytes_ = 0;
  }
  close_lanes();
  os::Vector<PageRun> idle;
  for_each_free_run([&](PageRun run) { idle.push_back(run); });
  for (; !idle.empty() && committed_ > wanted; idle.pop_back()) {
    const PageRun run = idle.back();
    release({run.end - std::min(run.size(), committed_ - wanted), run.end});
  }
}

}  // namespace tessera::runtime::marksweep
