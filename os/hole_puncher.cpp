#include "os/hole_puncher.hpp"

#include <fcntl.h>

#include <algorithm>

#include "os/ring.hpp"

namespace tessera::os {

HolePuncher::HolePuncher(const MemoryFile& file) noexcept
    : file_(file), ring_open_(open_ring(ring_, batch_size) == 0) {}

HolePuncher::~HolePuncher() {
  if (ring_open_) close_ring(ring_);
}

void HolePuncher::punch(std::span<const Extent> extents) noexcept {
  while (!extents.empty()) {
    const auto batch = extents.first(std::min<std::size_t>(extents.size(), batch_size));
    extents = extents.subspan(batch.size());
    if (ring_open_) {
      if (punch_through_ring(batch)) continue;
      close_ring(ring_);
      ring_open_ = false;
    }
    for (const Extent extent : batch) file_.punch(extent);
  }
}

bool HolePuncher::punch_through_ring(std::span<const Extent> batch) noexcept {
  for (const Extent extent : batch) {
    ::io_uring_prep_fallocate(::io_uring_get_sqe(&ring_), file_.descriptor(),
                              FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                              static_cast<off_t>(extent.offset), static_cast<off_t>(extent.bytes));
  }
  const int submitted = ::io_uring_submit(&ring_);
  bool done = submitted == static_cast<int>(batch.size());
  for (int pending = submitted; pending > 0; --pending) done &= await_completion(ring_) == 0;
  return done;
}

}  // namespace tessera::os
