// Which heaps each thread is attached to. A thread may outlive a heap, or a heap a thread.
#pragma once

#include "runtime/runtime.hpp"

namespace tessera::runtime {

/// A heap that threads can attach to, from the first call to the second.
void open_to_threads(Runtime& runtime);
void close_to_threads(Runtime& runtime) noexcept;

}  // namespace tessera::runtime
