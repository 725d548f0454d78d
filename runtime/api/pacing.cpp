// A thread's say in when it works for the collector.
#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

using namespace runtime;

bool abi::help_for(ThreadBlock& block, std::chrono::nanoseconds time) noexcept {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  const os::Instant start = os::Clock::now();
  const auto has_time = [&] { return os::Clock::now() - start < time; };
  do {
    Runtime::of(thread).safepoints.serve(thread);
    Runtime::of(thread).collector->help(thread, [&] { return !thread.is_wanted() && has_time(); });
  } while (thread.is_wanted() && thread.no_move.depth == 0 && has_time());
  return !has_time();
}

void abi::set_paced(ThreadBlock& block, bool paced) noexcept {
  running_thread(block).is_paced = paced;
}

}  // namespace tessera::inline v1
