// A thread's say in when it works for the collector.
#include <poll.h>

#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

using namespace runtime;

namespace {

void help_while(MutatorThread& thread, GoOn go_on) {
  Runtime& runtime = Runtime::of(thread);
  do {
    runtime.safepoints.serve(thread);
    runtime.collector->help(thread, [&] { return !thread.is_wanted() && go_on(); });
  } while (thread.is_wanted() && thread.no_move.depth == 0 && go_on());
}

bool is_readable(int descriptor) {
  pollfd entry{descriptor, POLLIN, 0};
  return descriptor >= 0 && ::poll(&entry, 1, 0) > 0;
}

}  // namespace

bool abi::help_for(ThreadBlock& block, std::chrono::nanoseconds time) noexcept {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  const DelayAccount::Waiver given(thread.delays);
  const os::Instant start = os::Clock::now();
  const auto has_time = [&] { return os::Clock::now() - start < time; };
  help_while(thread, has_time);
  return !has_time();
}

Helped abi::help_until(ThreadBlock& block, os::Instant deadline, int descriptor) noexcept {
  constexpr os::Duration look_interval = std::chrono::microseconds(10);  // A look takes 0.3.
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  const DelayAccount::Waiver given(thread.delays);
  std::optional<Helped> end;
  os::Instant next_look{};
  const auto go_on = [&] {
    if (end) return false;
    const os::Instant now = os::Clock::now();
    if (now >= next_look) {
      next_look = now + look_interval;
      if (is_readable(descriptor)) end = Helped::readable;
    }
    if (!end && now >= deadline) end = Helped::deadline;
    return !end;
  };
  if (go_on() && thread.no_move.depth == 0)
    Runtime::of(thread).collector->collect_early(thread, deadline - os::Clock::now());
  help_while(thread, go_on);
  return end.value_or(Helped::out_of_work);
}

void abi::set_paced(ThreadBlock& block, bool paced) noexcept {
  running_thread(block).is_paced = paced;
}

}  // namespace tessera::inline v1
