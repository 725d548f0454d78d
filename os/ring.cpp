#include "os/ring.hpp"

#include <atomic>

namespace tessera::os {
namespace {

/// liburing maps and unmaps by raw system calls, so ThreadSanitizer takes two rings that get the
/// same addresses in turn for one. This shows it that the first had closed.
constinit std::atomic<unsigned> turnover{0};

}  // namespace

int open_ring(io_uring& ring, unsigned entries) noexcept {
  const int error = -::io_uring_queue_init(entries, &ring, 0);
  ++turnover;
  if (error == 0) ::io_uring_ring_dontfork(&ring);
  return error;
}

void close_ring(io_uring& ring) noexcept {
  ++turnover;
  ::io_uring_queue_exit(&ring);
}

}  // namespace tessera::os
