#include "os/hole_puncher.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "os/ring.hpp"

namespace tessera::os {

HolePuncher::HolePuncher(const MemoryFile& file) noexcept
    : file_(file), ring_open_(thread_.ask([&] {
        return thread_.has_own_table() && open_ring(ring_, batch_size) == 0;
      })) {}

HolePuncher::~HolePuncher() {
  if (ring_open_) thread_.run([&] { close_ring(ring_); });
}

void HolePuncher::punch(std::span<const Extent> extents,
                        FunctionRef<void(std::size_t)> on_punched) {
  was_refused_ = false;
  for (std::size_t first = 0; first < extents.size(); first += batch_size) {
    const auto batch =
        extents.subspan(first, std::min<std::size_t>(extents.size() - first, batch_size));
    const bool is_done = ring_open_ && punch_through_ring(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (is_done || file_.punch(batch[i])) {
        on_punched(first + i);
      } else {
        was_refused_ = true;
      }
    }
  }
}

bool HolePuncher::punch_through_ring(std::span<const Extent> batch) noexcept {
  std::array<std::optional<Mapping>, batch_size> windows;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (!(windows[i] = file_.window(batch[i]))) return false;
  }
  thread_.run([&] {
    for (const std::optional<Mapping>& window : windows) {
      if (!window) break;
      // A request's length has 32 bits, which is enough for the largest region.
      ::io_uring_prep_madvise(::io_uring_get_sqe(&ring_), window->range().data(),
                              static_cast<std::uint32_t>(window->range().bytes), MADV_REMOVE);
    }
    const int submitted = ::io_uring_submit(&ring_);
    ring_open_ = submitted == static_cast<int>(batch.size());
    for (int pending = submitted; pending > 0; --pending)
      ring_open_ &= await_completion(ring_) == 0;
    if (!ring_open_) close_ring(ring_);
  });
  return ring_open_;
}

}  // namespace tessera::os
