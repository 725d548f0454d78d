#include "runtime/threads/safepoints/watchdog.hpp"

#include <exception>
#include <string>

#include "os/fatal.hpp"
#include "os/whereabouts.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {

void Watchdog::on_waited(os::Duration time, std::span<MutatorThread* const> targets,
                         bool cannot_arm) noexcept try {
  const bool has_spoken = waited_ >= timeout_;
  waited_ += time;
  if (has_spoken || waited_ < timeout_) return;
  const std::string waited =
      "the collector has waited " +
      std::to_string(std::chrono::round<std::chrono::milliseconds>(waited_).count()) + " ms for ";
  std::size_t lines_left = 8;
  for (const MutatorThread* thread : targets) {
    if (!thread->is_wanted() || (thread->flags & MutatorThread::safe) != 0) continue;
    os::notice(waited + os::whereabouts(thread->owner_id) +
               (cannot_arm ? "; the kernel refuses to protect its polling page"
                           : "; it must poll, or wait inside `blocking`"));
    if (--lines_left == 0) return;
  }
} catch (const std::exception&) {
  os::notice("the collector is waiting for a thread that does not poll");
}

}  // namespace tessera::runtime
