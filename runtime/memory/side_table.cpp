#include "runtime/memory/side_table.hpp"

#include <algorithm>

namespace tessera::runtime {

namespace {

/// Rounded up, so that every table is aligned for huge pages if the first is.
std::size_t table_bytes(const Geometry& geometry, std::size_t ratio) {
  return round_up(geometry.view_bytes() / ratio, os::huge_page_bytes);
}

std::size_t sum_of_tables(const Geometry& geometry, std::initializer_list<std::size_t> ratios) {
  std::size_t bytes = 0;
  for (const std::size_t ratio : ratios) bytes += table_bytes(geometry, ratio);
  return bytes;
}

}  // namespace

SideAddresses::SideAddresses(const Geometry& geometry, std::initializer_list<std::size_t> ratios)
    : mapping_(sum_of_tables(geometry, ratios), os::Access::none) {
  os::advise(mapping_.range(), os::Advice::no_fork);
  os::advise(mapping_.range(), os::Advice::no_dump);
  os::advise(mapping_.range(), os::Advice::no_huge_pages);  // An idle heap uses a few KiB.
  // Parts that are first touched apart never merge again. After this touch, all have one origin.
  // It is at the far end, where its page table is in the way of no huge page.
  const os::Range last =
      mapping_.range().part(mapping_.range().bytes - os::page_bytes, os::page_bytes);
  if (!os::protect(last, os::Access::read_write)) return;
  *static_cast<volatile char*>(last.data()) = 0;
  [[maybe_unused]] const bool merged = os::protect(last, os::Access::none);
}

os::Range SideAddresses::take(std::size_t bytes) {
  TESSERA_ASSERT("side-tables-are-foreseen", taken_ + bytes <= mapping_.range().bytes);
  return mapping_.range().part(std::exchange(taken_, taken_ + bytes), bytes);
}

SideMemory::SideMemory(const Geometry& geometry, std::size_t ratio, SideAddresses* addresses)
    : ratio_(ratio) {
  if (addresses == nullptr)
    addresses = &own_addresses_.emplace(geometry, std::initializer_list<std::size_t>{ratio});
  range_ = addresses->take(table_bytes(geometry, ratio));
}

os::Range SideMemory::pages_of(Interval heap) const {
  const os::Range range = share(heap);
  const std::size_t misalignment = range.begin % os::page_bytes;
  return {range.begin - misalignment, round_up(range.bytes + misalignment, os::page_bytes)};
}

os::Range SideMemory::pages_within(Interval heap) const {
  const os::Range range = share(heap);
  const Word begin = round_up(range.begin, os::page_bytes);
  const Word end = (range.begin + range.bytes) / os::page_bytes * os::page_bytes;
  return {begin, end - std::min(begin, end)};
}

bool SideMemory::open(Interval heap) const {
  return os::protect(pages_of(heap), os::Access::read_write);
}

void SideMemory::close(Interval heap) const {
  discard(heap);
  [[maybe_unused]] const bool closed = os::protect(pages_within(heap), os::Access::read);
}

void SideMemory::populate(Interval heap, const numa::Topology& topology, numa::Node node) const {
  if (is_seldom_used_) return;
  const os::Range pages = pages_of(heap);
  if (topology.is_spread()) topology.prefer(pages, node);
  os::advise(pages, os::Advice::populate);
  // A policy that stayed would split the mapping at every region.
  if (topology.is_spread()) topology.machine().kernel->forget_preference(pages);
}

void SideMemory::move(Interval heap, const numa::Topology& topology, numa::Node node) const {
  topology.machine().kernel->move(pages_of(heap), topology.kernel_id(node));
}

void SideMemory::discard(Interval heap) const {
  if (const os::Range pages = pages_within(heap); pages.bytes != 0)
    os::advise(pages, os::Advice::drop_pages);
}

}  // namespace tessera::runtime
