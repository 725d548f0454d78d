// The process's SIGSEGV handler.
#pragma once

#include <csignal>
#include <cstdint>

#include "os/process.hpp"

namespace tessera::os {

/// A memory fault on the current thread.
struct Fault {
  std::uintptr_t address;
  std::uintptr_t resume_at;  ///< The faulting instruction, unless a handler changes it.
};

/// Returns whether the fault was the runtime's. It runs in signal context.
using FaultHandler = bool (*)(Fault& fault) noexcept;

/// Puts the runtime's signal handler in front of the host's, unless it is there. Every fault that
/// `handler` declines goes to the host's, or has the default effect. Returns an errno, or zero.
int install_fault_handler(const ProcessLock& lock, FaultHandler handler) noexcept;

/// Installs the handler, and unblocks SIGSEGV on this thread. Returns whether that was blocked.
/// Throws std::system_error.
bool handle_faults(FaultHandler handler);

/// Returns whether SIGSEGV was blocked on this thread.
bool unblock_faults() noexcept;

/// If the handler was installed, puts it in front of any that has replaced it since. Returns
/// whether the runtime's faults can be expected to reach it.
bool keep_handling_faults() noexcept;

/// What the signal handler does first. Returns whether the signal was the runtime's.
bool take_signal(const siginfo_t& info, ucontext_t& context) noexcept;

}  // namespace tessera::os
