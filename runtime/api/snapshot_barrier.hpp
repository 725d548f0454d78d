#pragma once

#include "os/error.hpp"
#include "os/in_library.hpp"
#include "runtime/api/runtime.hpp"

namespace tessera::runtime {

[[gnu::noinline]] inline void report_overwritten(MutatorThread& thread) noexcept {
  const os::InLibrary inside;
  const os::SavedErrno saved;
  Runtime::of(thread).collector->keep_alive(thread.overwritten.take());
}

/// Tells any marking that is under way of a reference that it might otherwise miss.
inline void keep_for_snapshot(MutatorThread& thread, Word value) noexcept {
  if (Runtime::of(thread).space.geometry.refers_to(value, thread.masks.snapshot) &&
      thread.overwritten.add(value)) {
    report_overwritten(thread);
  }
}

}  // namespace tessera::runtime
