#include "runtime/references/cleaner.hpp"

#include <thread>

#include "runtime/runtime.hpp"
#include "runtime/safepoints/attachments.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

/// How long the end of a heap waits for its cleanups.
constexpr os::Duration closing_time = 1s;
/// A queue that has not moved for this long is stuck behind a slow cleanup.
constexpr os::Duration patience = 100ms;

}  // namespace

void Cleaner::prepare() {
  if (has_thread_ || runtime_.options.finalizers == Finalizers::manual) return;
  const std::scoped_lock lock(mutex_);
  if (!thread_) thread_.emplace("tessera-cleaner", [this] { serve(); });
  has_thread_ = true;
}

void Cleaner::add(std::span<const Job> jobs) {
  {
    const std::scoped_lock lock(mutex_);
    jobs_.insert(jobs_.end(), jobs.begin(), jobs.end());
    pending_ += jobs.size();
    queued_ = jobs_.size();
  }
  added_.notify_all();
}

std::optional<Cleaner::Job> Cleaner::take() {
  const std::scoped_lock lock(mutex_);
  if (jobs_.empty()) return std::nullopt;
  const Job job = jobs_.front();
  jobs_.pop_front();
  queued_ = jobs_.size();
  return job;
}

/// Returns false, with the job queued again, if the kernel would not let this thread attach.
bool Cleaner::run(Job job) {
  if (job.finalizer == nullptr) {
    job.cleanup->run(nullptr, 0);
    delete job.cleanup;
  } else {
    abi::Entry entry{};
    try {
      entry = enter(runtime_, abi::Stay::until_left, job.cleanup->polls_page);
    } catch (const std::exception&) {
      add({&job, 1});
      --pending_;
      return false;
    }
    job.cleanup->run(entry.block, runtime_.references.take_finalized(*job.finalizer));
    abi::leave(entry);
    delete job.cleanup;
  }
  ++finished_;
  --pending_;
  progressed_.notify_all();
  return true;
}

std::size_t Cleaner::run_due(os::Instant deadline) {
  added_.await_until([&] { return queued_ != 0; }, deadline);
  std::size_t count = 0;
  // A finalizer may register itself again, so later ones wait for the next call.
  for (const std::size_t most = queued_; count < most && state_ == State::open; ++count) {
    const std::optional<Job> job = take();
    if (!job || !run(*job)) break;
  }
  return count;
}

void Cleaner::await_idle() {
  for (std::size_t left = pending_; has_thread_ && left != 0 && pending_ != 0; --left) {
    const std::uint64_t before = finished_;
    const auto has_moved = [&] { return finished_ != before || pending_ == 0; };
    if (!progressed_.await_until(has_moved, os::Clock::now() + patience)) return;
  }
}

void Cleaner::serve() {
  while (state_ == State::open) {
    added_.await([&] { return queued_ != 0 || state_ != State::open; }, os::Duration::zero());
    if (run_due(os::Clock::now()) == 0 && queued_ != 0 && state_ == State::open)
      std::this_thread::sleep_for(10ms);
  }
  wind_up_();
  // The lock keeps the runtime from being deleted while `close` is still using it.
  std::unique_lock lock(mutex_);
  if (state_.exchange(State::closed) != State::abandoned) return progressed_.notify_all();
  lock.unlock();
  delete &runtime_;
}

bool Cleaner::close(std::function<void()> wind_up) {
  if (!thread_) {
    wind_up();
    return true;
  }
  wind_up_ = std::move(wind_up);
  state_ = State::closing;
  added_.notify_all();
  progressed_.await_until([&] { return state_ == State::closed; }, os::Clock::now() + closing_time);
  const std::scoped_lock lock(mutex_);
  if (state_ == State::closed) return true;
  state_ = State::abandoned;
  thread_->detach();
  return false;
}

void Cleaner::run_all() {
  const Geometry& geometry = runtime_.space.geometry;
  const MovingHeap* const moving = runtime_.collector->background();
  WeakTable& table = runtime_.references.table;
  while (const std::optional<Job> job = take()) {
    if (job->finalizer == nullptr) run(*job);
  }
  for (std::size_t number = 0; number < table.chunks(); ++number) {
    WeakChunk& chunk = table.chunk(number);
    chunk.for_each(chunk.used, [&](WeakEntry& entry) {
      if (entry.kind == WeakEntry::Kind::phantom) {
        // The plain view is the one that is sure to be mapped, whatever was being moved.
        const Address object(moving != nullptr ? moving->locate(entry.key) : entry.key);
        save_remains(*entry.cleanup, geometry.address(geometry.offset(object), Colour::plain));
        entry.cleanup->run(nullptr, 0);
      }
      delete entry.cleanup;
    });
  }
}

}  // namespace tessera::runtime
