#pragma once

#include <array>
#include <cstddef>
#include <cstring>

namespace tessera::test {

/// Clears what frames that have ended left on the stack, which could keep objects alive. That
/// includes an earlier test's pointers, since the next heap has the same addresses.
[[gnu::noinline, gnu::no_sanitize_address]] inline void wipe_dead_frames() {
  std::array<std::byte, 16384> frames;  // NOLINT(*-member-init): wiped below
  ::explicit_bzero(&frames, sizeof frames);
}

}  // namespace tessera::test
