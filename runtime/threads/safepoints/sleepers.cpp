#include "runtime/threads/safepoints/sleepers.hpp"

#include <algorithm>
#include <utility>

#include "os/error.hpp"
#include "os/waits/interruption.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {
namespace {

/// A thread that polls has answered by then, unless it is waiting for a CPU.
constexpr os::Duration first_look = std::chrono::microseconds(200);
/// A wait has lasted if it spans two looks. A page fault, a short lock or a quick write does not.
constexpr os::Duration lasting_wait = std::chrono::milliseconds(1);
/// Looks at a thread that nothing can stop grow rarer: they come after this part of the time so
/// far.
constexpr int look_divisor = 16;
constexpr os::Duration rarest_look = std::chrono::milliseconds(100);
/// After these, a thread that makes one short sleep after another is signalled in any of them.
constexpr std::size_t patient_looks = 2;
/// Enough to find every sleeper that can be stopped.
constexpr std::size_t looks_when_stuck = 8;
/// A clock that reads the same proves little after long: a virtual machine's may skip a short run,
/// and the record may have gone to another thread. So each request starts afresh, and again at
/// this.
constexpr std::size_t looks_remembered = 64;

bool is_silent(const MutatorThread& thread) {
  return thread.is_wanted() &&
         (thread.flags & (MutatorThread::safe | MutatorThread::signalled)) == 0;
}

}  // namespace

void Sleepers::reset() {
  began_ = os::Clock::now();
  next_look_ = began_ + first_look;
  looks_ = 0;
}

os::Duration Sleepers::time_to_next_look() const {
  if (!is_on_) return os::Duration::max();
  return std::max(next_look_ - os::Clock::now(), os::Duration::zero());
}

bool Sleepers::look(std::span<MutatorThread* const> threads) noexcept {
  if (time_to_next_look() != os::Duration::zero()) return false;
  const os::SavedErrno saved;
  if (looks_++ % looks_remembered == 0) sightings_.clear();
  if (find_suspects(threads)) {
    ask_kernel();
    for (std::size_t i = 0; i < threads.size(); ++i) signal(*threads[i], sightings_[i]);
  }
  const os::Instant now = os::Clock::now();
  next_look_ = now + std::clamp((now - began_) / look_divisor, lasting_wait, rarest_look);
  return looks_ % looks_when_stuck == 0;
}

bool Sleepers::find_suspects(std::span<MutatorThread* const> threads) {
  sightings_.resize(threads.size());
  bool any = false;
  for (std::size_t i = 0; i < threads.size(); ++i) {
    Sighting& sighting = sightings_[i];
    sighting.suspect = 0;
    if (!is_silent(*threads[i])) continue;
    const pid_t id = threads[i]->owner_id;
    const std::optional<os::Duration> time = os::cpu_time_of(id);
    sighting.has_slept = std::exchange(sighting.time, time) == time;
    // One that has not run since it was signalled has yet to take that signal.
    if (!time || time == sighting.time_at_signal) continue;
    if (!sighting.has_slept && looks_ <= patient_looks) continue;
    sighting.suspect = id;
    any = true;
  }
  return any;
}

void Sleepers::ask_kernel() {
  if (!files_) files_.emplace();
  files_->run([&] {
    for (Sighting& sighting : sightings_) {
      if (sighting.suspect == 0) continue;
      const std::optional<os::Duration> time = os::cpu_time_of(sighting.suspect);
      sighting.has_slept &= std::exchange(sighting.time, time) == time;
      sighting.call = os::blocked_call_of(sighting.suspect);
    }
  });
}

void Sleepers::signal(const MutatorThread& thread, Sighting& sighting) {
  using Kind = os::BlockedCall::Kind;
  // The flags are read again, since the call may be one that it made after it had answered.
  if (sighting.suspect == 0 || !sighting.call || !sighting.time || !is_silent(thread)) return;
  const Kind kind = sighting.call->kind();
  if (kind == Kind::other || (kind == Kind::incidental && !sighting.has_slept)) return;
  const auto hold = [&] { breakpoint.reach(Point::before_signal); };
  if (os::interrupt_wait(sighting.suspect, *sighting.call, *sighting.time, hold))
    sighting.time_at_signal = sighting.time;
}

}  // namespace tessera::runtime
