#pragma once

#include <csignal>

namespace tessera::inline v1 {

/// For a SIGSEGV handler that is installed, with SA_SIGINFO, after a thread has attached to a heap.
/// It calls this first, with its own arguments, and returns at once if the result is true: the
/// signal was the heap's. Async-signal-safe, and leaves errno alone.
bool handle_fault(int signal, const siginfo_t* info, void* context) noexcept;

}  // namespace tessera::inline v1
