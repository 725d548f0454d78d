#pragma once

#include <string>

#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {

/// For a running thread that has found the heap full. Writes the snapshot that `oom-snapshot` asks
/// for, unless the heap has had it. Returns what the error's message should add, if anything.
std::string snapshot_on_out_of_memory(MutatorThread& thread);

}  // namespace tessera::runtime
