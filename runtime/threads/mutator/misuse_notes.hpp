#pragma once

#include <cstdint>

#include "os/metadata.hpp"

namespace tessera::runtime {

/// What a thread remembers only so that a program's mistakes can be named.
struct MisuseNotes {
  // Values of the thread's `calls`.
  std::uint64_t left_at = 0;         ///< When its last scope ended.
  std::uint64_t field_moved_at = 0;  ///< When a Field last went to memory that is not scanned.

  os::Vector<std::intptr_t> watched_locals;  ///< As Handles have them, by ascending slot.
  std::uint16_t watches = 0;                 ///< Wraps round.
};

}  // namespace tessera::runtime
