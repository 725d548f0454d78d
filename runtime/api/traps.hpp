#pragma once

#include "os/mapping.hpp"
#include "os/process.hpp"
#include "os/range_set.hpp"

namespace tessera::runtime {

/// Makes this thread's polling faults reach their slow paths. Returns whether it had SIGSEGV
/// blocked. Throws std::system_error.
bool handle_traps();

/// Has a thread that is signalled answer for the heap that it is running in.
void handle_interruptions() noexcept;

extern os::RangeSet polling_pages;  ///< Of the open heaps.

/// For a forked child: keeps a view of its parent's heap empty, and has any access to it named.
void trap_inherited(const os::ProcessLock& lock, os::Range view) noexcept;

inline constexpr const char* used_after_fork =
    "a forked child used its parent's heap; it may only make a heap of its own";
inline constexpr const char* local_out_of_order =
    "a Local outlived one that was made before it; use a Ref or a Root in its place";

}  // namespace tessera::runtime
