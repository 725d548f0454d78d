#include "runtime/heap/side_table.hpp"

namespace tessera::runtime {

SideMemory::SideMemory(const Geometry& geometry, std::size_t heap_bytes_per_byte)
    : ratio_(heap_bytes_per_byte),
      mapping_(round_up(bytes_for(geometry.view_bytes()), os::page_bytes), os::Access::read_write) {
  os::advise(mapping_.range(), os::Advice::no_fork);
  os::advise(mapping_.range(), os::Advice::no_dump);
  os::advise(mapping_.range(), os::Advice::no_huge_pages);  // An idle heap uses a few KiB.
}

void SideMemory::populate(Interval heap) const {
  const os::Range range = share(heap);
  const std::size_t misalignment = range.begin % os::page_bytes;
  os::advise({range.begin - misalignment, range.bytes + misalignment}, os::Advice::populate);
}

void SideMemory::discard(Interval heap) const {
  const os::Range range = share(heap);
  const Word begin = round_up(range.begin, os::page_bytes);
  const Word end = (range.begin + range.bytes) / os::page_bytes * os::page_bytes;
  if (begin < end) os::advise({begin, end - begin}, os::Advice::drop_pages);
}

}  // namespace tessera::runtime
