// Where stacks are.
#pragma once

#include "os/mapping.hpp"

namespace tessera::os {

/// The addresses that the calling thread's own stack may take. Throws std::system_error.
Range stack_of_this_thread();

/// Whether the word at `address` can be read. It changes errno. Async-signal-safe.
bool is_readable(std::uintptr_t address) noexcept;

/// The part of a stack that can be read now: without its guard pages, and for the main thread's,
/// as far as it has grown.
Range readable_part(Range stack) noexcept;

}  // namespace tessera::os
