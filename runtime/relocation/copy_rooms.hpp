#pragma once

#include <array>

#include "runtime/heap/address.hpp"
#include "runtime/heap/traffic.hpp"

namespace tessera::runtime {

/// The room that one thread copies objects into beside the program, in each generation. It is given
/// up before any pause looks at the heap.
struct CopyRooms {
  struct OnNode {
    std::array<Interval, 2> by_generation{};
    std::size_t next_bytes = 0;
  };

  OnNode only;                 ///< With one node.
  os::Vector<OnNode> by_node;  ///< With several, once it has copied something.
  Traffic traffic;
  std::size_t copied_bytes = 0;
  std::size_t promoted_bytes = 0;
};

}  // namespace tessera::runtime
