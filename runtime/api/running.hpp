#pragma once

#include "os/fatal.hpp"
#include "runtime/runtime.hpp"

namespace tessera::runtime {

/// The calling thread, which must be running in a heap.
inline MutatorThread& running_thread() noexcept {
  MutatorThread* const thread = MutatorThread::current();
  if (thread == nullptr) {
    os::fatal("a heap was used by a thread that has no Mutator, or is inside `blocking`");
  }
  return *thread;
}

/// The same, when the caller says which thread it is.
inline MutatorThread& running_thread(barriers::ThreadBlock& block) noexcept {
  if (&block != barriers::current_block()) {
    os::fatal("a Mutator was used off its own thread, or while blocked or suspended");
  }
  return MutatorThread::of(block);
}

}  // namespace tessera::runtime
