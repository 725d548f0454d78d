#pragma once

#include <liburing.h>

namespace tessera::os {

/// Makes a ring that a forked child does not inherit. Returns an errno, or zero.
int open_ring(io_uring& ring, unsigned entries) noexcept;

/// Discards whatever was not submitted.
void close_ring(io_uring& ring) noexcept;

}  // namespace tessera::os
