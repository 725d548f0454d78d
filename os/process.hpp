// Forking and exiting, which the host may do at any moment.
#pragma once

#include "os/in_library.hpp"

namespace tessera::os {

/// Guards what the library keeps for the whole process. `fork` takes it too, so a child finds all
/// of that whole. Its holder never waits for a safepoint, or takes it again.
class ProcessLock {
 public:
  ProcessLock() noexcept;
  ProcessLock(const ProcessLock&) = delete;
  ProcessLock& operator=(const ProcessLock&) = delete;
  ~ProcessLock();

 private:
  InLibrary inside_;
};

/// Has `in_child` run in each child of `fork`, with the lock. Throws std::system_error.
void watch_forks(void (*in_child)(const ProcessLock& lock) noexcept);

/// Whether this thread is inside `exit`, as it is in a static object's destructor.
bool is_exiting() noexcept;

}  // namespace tessera::os
