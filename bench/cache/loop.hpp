// A thread's event loop, on either of the kernel's interfaces.
#pragma once

#include <chrono>
#include <memory>

#include "bench/cache/descriptor.hpp"
#include "bench/cache/state.hpp"

namespace tessera::cache {

/// Made, run and destroyed by one thread. It reads sockets, as ints, from the pipe `arrivals`.
class Loop {
 public:
  virtual ~Loop() = default;

  /// Serves until the pipe is closed.
  virtual void run() = 0;

 protected:
  /// Gives the collector a loop's idle time, until `events` is readable. Returns false if it is.
  static bool has_only_to_wait(Mutator& m, int events) {
    return m.help_until(std::chrono::steady_clock::time_point::max(), events) ==
           Helped::out_of_work;
  }

  /// Calls `adopt(int)` with some of the sockets in a readable pipe. Returns false at its end.
  template <class Adopt>
  static bool read_arrivals(int arrivals, Adopt adopt) {
    std::array<int, 64> sockets{};
    const auto bytes = must(::read(arrivals, sockets.data(), sizeof sockets), "reading a pipe");
    std::for_each_n(sockets.begin(), static_cast<std::size_t>(bytes) / sizeof(int), adopt);
    return bytes != 0;
  }
};

// These throw std::system_error if the kernel refuses.
std::unique_ptr<Loop> make_ring_loop(Worker& worker, int arrivals);
std::unique_ptr<Loop> make_epoll_loop(Worker& worker, int arrivals);

}  // namespace tessera::cache
