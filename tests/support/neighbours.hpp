// Other threads that use a heap while a test does.
#pragma once

#include <atomic>
#include <cstdlib>
#include <tessera/tessera.hpp>
#include <thread>

#include "tests/support/lists.hpp"

namespace tessera::test {

/// Makes this thread's polls trap, by having another thread collect.
inline void trap_polls(Heap& heap, Mutator& m) {
  std::atomic<bool> done = false;
  std::thread other([&] {
    Mutator collecting(heap);
    shake(collecting);
    done = true;
  });
  while (!done) m.poll();
  m.blocking([&] { other.join(); });
}

/// A thread that collects over and over, with a list to move, and aborts if that is damaged. A
/// running thread ends it inside `blocking`.
inline std::jthread keep_collecting(Heap& heap) {
  return std::jthread([&heap](const std::stop_token& stop) {
    constexpr std::size_t length = 5000;
    Mutator m(heap);
    for (unsigned round = 0; !stop.stop_requested(); ++round) {
      const Local<Node> list(m, make_list(m, length));
      m.collect(round % 4 == 3 ? Collection::full : Collection::young);
      if (!is_list(list, length)) std::abort();
    }
  });
}

}  // namespace tessera::test
