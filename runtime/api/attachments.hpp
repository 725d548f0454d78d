// Which heaps each thread is attached to. A thread may outlive a heap, or a heap a thread.
#pragma once

#include "os/process.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {

class Runtime;

// For this thread.

/// Ends with abi::leave. Throws std::system_error.
abi::Entry enter(Runtime& runtime, abi::Stay stay, bool polls_page);

void forget_closed_heaps(const os::ProcessLock& lock) noexcept;

/// In a forked child, while its parent's heaps are still open: lets the thread's scopes in them
/// end, and sends anything else that it does there to a slow path.
void disown_attachments(const os::ProcessLock& lock) noexcept;

}  // namespace tessera::runtime
