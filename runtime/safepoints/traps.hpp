#pragma once

namespace tessera::runtime {

/// Makes this thread's polling faults reach their slow paths. Throws std::system_error.
void handle_traps();

}  // namespace tessera::runtime
