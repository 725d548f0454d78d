// A thread's roots apart from its Locals: those that its callbacks list, and those in its generated
// frames. They follow the same rules as Locals.
#pragma once

#include "os/function_ref.hpp"
#include "runtime/safepoints/mutator_thread.hpp"

namespace tessera::runtime {

inline bool has_foreign_roots(const MutatorThread& thread) {
  return !thread.root_callbacks.empty() || thread.compiled_exit != nullptr;
}

/// For a thread that is stopped, or is the caller.
void for_each_foreign_root(const MutatorThread& thread, os::FunctionRef<void(Word&)> visit);

}  // namespace tessera::runtime
