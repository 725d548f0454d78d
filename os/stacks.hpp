// Where stacks are.
#pragma once

#include "os/mapping.hpp"

namespace tessera::os {

/// The addresses that the calling thread's own stack may take. Throws std::system_error.
Range stack_of_this_thread();

/// The part of a stack that can be read now: without its guard pages, and for the main thread's,
/// as far as it has grown.
Range readable_part(Range stack) noexcept;

}  // namespace tessera::os
