// The process's SIGSEGV handler.
#pragma once

#include <cstdint>

namespace tessera::os {

/// A memory fault on the current thread.
struct Fault {
  std::uintptr_t address;
  std::uintptr_t resume_at;  ///< The faulting instruction, unless a handler changes it.
};

/// Returns whether the fault was the runtime's. It runs in signal context.
using FaultHandler = bool (*)(Fault& fault) noexcept;

/// Installs the handler, once for the process. Every fault that it declines goes to the handler
/// that was there before, or has the default effect. Also unblocks SIGSEGV on this thread.
void handle_faults(FaultHandler handler);

}  // namespace tessera::os
