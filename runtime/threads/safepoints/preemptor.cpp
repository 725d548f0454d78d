#include "runtime/threads/safepoints/preemptor.hpp"

#include <algorithm>
#include <utility>

#include "os/error.hpp"
#include "os/waits/interruption.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {
namespace {

/// Long enough for a thread to take one signal and get further before the next.
constexpr os::Duration signal_interval = std::chrono::microseconds(20);
/// Signals to a thread that does not stop grow rarer: they come after this part of the time so far.
constexpr int signal_divisor = 32;
/// For a thread that is not computing just now, and for one that was let go to release its locks.
constexpr os::Duration respite = std::chrono::milliseconds(1);

}  // namespace

void Preemptor::reset() {
  if (!is_on()) return;
  sightings_.clear();
  last_look_ = os::Clock::now();
  next_look_ = last_look_ + std::min(patience_, respite);
}

os::Duration Preemptor::time_to_next_look() const {
  if (!is_on()) return os::Duration::max();
  return std::max(next_look_ - os::Clock::now(), os::Duration::zero());
}

void Preemptor::look(std::span<MutatorThread* const> threads) noexcept {
  if (time_to_next_look() != os::Duration::zero()) return;
  const os::SavedErrno saved;
  sightings_.resize(threads.size());
  os::Duration wait = std::max(patience_, respite);
  for (std::size_t i = 0; i < threads.size(); ++i)
    wait = std::min(wait, look_at(*threads[i], sightings_[i]));
  last_look_ = os::Clock::now();
  next_look_ = last_look_ + std::max(wait, signal_interval);
}

os::Duration Preemptor::look_at(const MutatorThread& thread, Sighting& sighting) {
  const std::uint32_t flags = thread.flags;
  if ((flags & MutatorThread::signalled) != 0) {
    sighting.was_stopped = sighting.id != 0 && sighting.time >= sighting.due;
    return respite;
  }
  if ((flags & MutatorThread::safe) != 0 || !thread.is_wanted()) return os::Duration::max();
  const pid_t id = thread.owner_id;
  const std::optional<os::Duration> time = os::cpu_time_of(id);
  if (!time) return respite;
  // Until it was first seen, a thread is taken to have been computing.
  if (std::exchange(sighting.id, id) != id)
    sighting.due = *time + patience_ - std::min(patience_, os::Clock::now() - last_look_);
  if (std::exchange(sighting.was_stopped, false))
    sighting.due = *time + std::min(patience_, respite);

  // One that has not run since the last look may have yet to take its signal.
  const bool has_run = std::exchange(sighting.time, *time) != *time;
  if (*time < sighting.due)
    return std::max(sighting.due - *time, has_run ? signal_interval : respite);
  if (!has_run || !is_computing(sighting)) return respite;
  os::interrupt_computation(id);
  return (*time - sighting.due) / signal_divisor;
}

/// A signal to a thread that is waiting could cut its wait short.
bool Preemptor::is_computing(const Sighting& sighting) {
  const std::optional<os::Duration> time = os::cpu_time_of(sighting.id);
  if (os::cpu_time_of(sighting.id) != time) return true;  // It has a CPU at this moment.
  if (!files_) files_.emplace();
  return files_->ask([&] { return os::is_computing(sighting.id); });
}

}  // namespace tessera::runtime
