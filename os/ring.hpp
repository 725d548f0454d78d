#pragma once

#include <liburing.h>

namespace tessera::os {

/// Makes a ring that a forked child does not inherit. Returns an errno, or zero. liburing checks no
/// descriptor, so the library has rings only on a FileThread that has its own table.
int open_ring(io_uring& ring, unsigned entries) noexcept;

/// Waits for a request that was submitted, and returns its result.
int await_completion(io_uring& ring) noexcept;

/// Discards whatever was not submitted.
void close_ring(io_uring& ring) noexcept;

}  // namespace tessera::os
