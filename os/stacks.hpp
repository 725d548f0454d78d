// Where stacks are.
#pragma once

#include "os/mapping.hpp"

namespace tessera::os {

/// The addresses that the calling thread's own stack may take. Throws std::system_error.
Range stack_of_this_thread();

/// Such a stack without the thread's own variables. The C library keeps those above the frames of
/// every thread but the main one, and they are most of a shallow stack.
Range below_thread_locals(Range stack);

/// Whether the word at `address` can be read. It changes errno. Async-signal-safe.
bool is_readable(std::uintptr_t address) noexcept;

/// A stack without any pages at its low end that cannot be read.
Range past_guard_pages(Range stack) noexcept;

/// The same for a thread's stack, and for the main thread's, as far as it has grown.
Range readable_part(Range stack) noexcept;

}  // namespace tessera::os
