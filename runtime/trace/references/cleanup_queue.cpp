#include "runtime/trace/references/cleanup_queue.hpp"

namespace tessera::runtime {
namespace {

/// Waking the waiting threads after every cleanup would take longer than most cleanups do.
constexpr std::uint64_t jobs_between_wake_ups = 256;
/// So between wake-ups, they look this often.
constexpr os::Duration look_interval = std::chrono::milliseconds(2);

}  // namespace

void CleanupQueue::add(std::span<const CleanupJob> jobs) {
  const std::scoped_lock lock(mutex_);
  if (pending() == 0) seen_.reset();  // It has been idle, and not stuck.
  jobs_.insert(jobs_.end(), jobs.begin(), jobs.end());
  added_ += jobs.size();
  queued_ = jobs_.size();
}

std::optional<CleanupJob> CleanupQueue::take() {
  const std::scoped_lock lock(mutex_);
  if (jobs_.empty()) return std::nullopt;
  const CleanupJob job = jobs_.front();
  jobs_.pop_front();
  ++running_;
  if (jobs_.empty()) jobs_.shrink_to_fit();
  queued_ = jobs_.size();
  return job;
}

void CleanupQueue::finish() {
  --running_;
  const std::uint64_t count = ++finished_;
  if (count % jobs_between_wake_ups == 0 || count == added_) progressed.notify_all();
}

void CleanupQueue::put_back(CleanupJob job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_front(job);
  --running_;
  queued_ = jobs_.size();
}

std::uint64_t CleanupQueue::claim_turn(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  return claimed_ = std::min(std::max(claimed_, finished()) + count, added());
}

void CleanupQueue::stop_clock() {
  const std::scoped_lock lock(mutex_);
  clock_stopped_at_ = os::Clock::now();
}

void CleanupQueue::start_clock() {
  const std::scoped_lock lock(mutex_);
  const os::Instant now = os::Clock::now();
  seen_at_ += now - std::exchange(clock_stopped_at_, std::nullopt).value_or(now);
}

os::Duration CleanupQueue::time_without_progress() {
  const std::scoped_lock lock(mutex_);
  const os::Instant now = clock_stopped_at_.value_or(os::Clock::now());
  const std::uint64_t count = progress();
  if (std::exchange(seen_, count) != count) seen_at_ = now;
  return now - seen_at_;
}

bool CleanupQueue::await(os::FunctionRef<bool()> ready, os::Duration timeout) {
  while (!ready()) {
    if (time_without_progress() >= timeout) return ready();
    progressed.await_until(ready, os::Clock::now() + look_interval);
  }
  return true;
}

}  // namespace tessera::runtime
