// A thread that waits in `malloc` may hold another of its locks, which a pause needs to start a
// worker. So such waits, and the code that they are in, are told from the host's own.
#pragma once

#include "os/waits/blocked_call.hpp"

namespace tessera::os {

/// Whether the allocator's own code made the call, or that of the C library's private locks.
bool is_allocators_call(const BlockedCall& call) noexcept;

/// Whether a thread that is about to run `instruction` may hold a lock of `malloc`'s or the
/// loader's.
bool may_hold_allocators_lock(std::uintptr_t instruction) noexcept;

/// Whether an allocator in a shared object of its own made it through `pthread_mutex_lock`. Only
/// for the thread that is in the call.
bool is_allocators_mutex(const BlockedCall& call) noexcept;

}  // namespace tessera::os
