#include "os/ring.hpp"
#include "os/thread.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace tessera::os {
namespace {

/// liburing maps and unmaps by raw system calls, so ThreadSanitizer takes two rings that get the
/// same addresses in turn for one. This shows it that the first had closed.
constinit std::atomic<unsigned> turnover{0};

}  // namespace

int open_ring(io_uring& ring, unsigned entries) noexcept {
  const int error = -::io_uring_queue_init(entries, &ring, 0);
  ++turnover;
  if (error != 0) return error;
  ::io_uring_ring_dontfork(&ring);
  // The kernel's workers would otherwise run on any CPU, whatever this thread's are.
  const CpuSet cpus = CpuSet::of_this_thread();
  ::io_uring_register_iowq_aff(&ring, cpus.native().size_bytes(), cpus.native().data());
  return 0;
}

int await_completion(io_uring& ring) noexcept {
  io_uring_cqe* completion = nullptr;
  // Where the kernel refuses the wait, the completion still arrives in the ring's memory.
  while (::io_uring_wait_cqe(&ring, &completion) != 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const int result = completion->res;
  ::io_uring_cqe_seen(&ring, completion);
  return result;
}

void close_ring(io_uring& ring) noexcept {
  ++turnover;
  ::io_uring_queue_exit(&ring);
}

}  // namespace tessera::os
