#include "runtime/trace/references/cleaner.hpp"

#include <thread>

#include "os/in_library.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

// How long a queue may stand still before its cleanup counts as blocked.
/// For a thread that only wants to keep the queue short, and may hold what the cleanup waits for.
constexpr os::Duration backlog_timeout = 1s;
/// For a thread whose allocation would otherwise fail.
constexpr os::Duration out_of_memory_timeout = 5s;
/// For the end of a heap, after which the process may exit.
constexpr os::Duration closing_timeout = 3s;
/// There, a cleanup that keeps a CPU this busy is working and not blocked, but may be spinning.
constexpr double working_share = 0.1;
constexpr os::Duration longest_work = 30s;

/// Jobs in a queue. Some milliseconds of the usual kind, so that a burst delays nobody.
constexpr std::size_t backlog_jobs = 16 * 1024;
/// Before a finalizer's thread tries again to attach, after the kernel has refused.
constexpr os::Duration attach_retry = 10ms;

constinit thread_local bool in_cleanup = false;

void run(abi::Cleanup& cleanup, barriers::ThreadBlock* block, Word object) {
  const bool outer = std::exchange(in_cleanup, true);
  const auto hosts_code = os::InLibrary::lifted();
  cleanup.run(block, object);
  in_cleanup = outer;
}

}  // namespace

bool Cleaner::is_in_cleanup() { return in_cleanup; }

void Cleaner::prepare(abi::Timing timing) {
  if (where_ == Finalizers::thread) {
    start(disposals_, "tessera-cleaner", &Cleaner::serve_disposals);  // It also ends the heap.
    if (timing == abi::Timing::finalizer)
      start(finalizers_, "tessera-final", &Cleaner::serve_finalizers);
  }
  ++registered_;
}

void Cleaner::start(Lane& lane, const char* name, void (Cleaner::*serve)()) {
  if (lane.has_thread) return;
  const std::scoped_lock lock(mutex_);
  if (!lane.thread) lane.thread.emplace(name, [this, serve] { (this->*serve)(); });
  lane.has_thread = true;
}

/// Returns false if there is no job, or the kernel would not let this thread attach.
bool Cleaner::run_one(Lane& lane) {
  const std::optional<CleanupJob> job = lane.queue.take();
  if (!job) return false;
  if (job->finalizer == nullptr) {
    run(*job->cleanup, nullptr, 0);
  } else {
    const auto finalize = [&](barriers::ThreadBlock& block, Word object) {
      if (!lane.is_closed) run(*job->cleanup, &block, object);
    };
    if (!host_.enter_for(*job, finalize)) {
      lane.queue.put_back(*job);
      return false;
    }
  }
  delete job->cleanup;
  lane.queue.finish();
  return true;
}

std::size_t Cleaner::run_due(os::Instant deadline) {
  arrived_.await_until([&] { return finalizers_.queue.queued() + disposals_.queue.queued() != 0; },
                       deadline);
  std::size_t count = 0;
  for (Lane* lane : {&finalizers_, &disposals_}) {
    // A finalizer may register itself again, so later ones wait for the next call.
    for (std::size_t left = lane->queue.queued(); left != 0 && run_one(*lane); --left) ++count;
  }
  return count;
}

void Cleaner::serve_finalizers() {
  Lane& lane = finalizers_;
  while (!lane.is_closed) {
    arrived_.await([&] { return lane.queue.queued() != 0 || lane.is_closed; },
                   os::Duration::zero());
    if (!run_one(lane) && lane.queue.queued() != 0) std::this_thread::sleep_for(attach_retry);
  }
  lane.queue.progressed.notify_all();
}

void Cleaner::serve_disposals() {
  Lane& lane = disposals_;
  while (!lane.is_closed || is_salvaging_) {
    arrived_.await([&] { return lane.queue.queued() != 0 || lane.is_closed || is_salvaging_; },
                   os::Duration::zero());
    if (run_one(lane) || !is_salvaging_) continue;
    dispose_of_garbage();
    is_salvaging_ = false;
    lane.queue.progressed.notify_all();
  }
  finalizers_.thread.reset();
  host_.wind_up();
  // The lock keeps the host from being destroyed while `close` is still using it.
  std::unique_lock lock(mutex_);
  is_wound_up_ = true;
  if (!is_abandoned_) return lane.queue.progressed.notify_all();
  lock.unlock();
  host_.destroy();
}

/// Runs the disposals of everything but what threads, and a finalizer that is blocked, can reach.
void Cleaner::dispose_of_garbage() {
  // The first collection finds the finalizers, which are dropped, and the second what they held.
  for (int round = 0; round < 2; ++round) {
    host_.collect_thoroughly();
    while (run_one(finalizers_) || run_one(disposals_)) {
    }
  }
}

bool Cleaner::has_backlog() const {
  return disposals_.has_thread &&
         std::max(finalizers_.queue.pending(), disposals_.queue.pending()) > backlog_jobs;
}

bool Cleaner::await(Lane& lane, os::FunctionRef<bool()> ready, os::Duration timeout) {
  // The thread of a closed lane may be waiting for the caller to stop.
  if (lane.has_thread && !in_cleanup)
    lane.queue.await([&] { return ready() || lane.is_closed; }, timeout);
  return ready();
}

void Cleaner::await_backlog(std::size_t count) {
  for (Lane* lane : {&finalizers_, &disposals_}) {
    const CleanupQueue& queue = lane->queue;
    if (queue.pending() <= backlog_jobs) continue;
    const std::uint64_t end = lane->queue.claim_turn(count);
    await(
        *lane, [&] { return queue.finished() >= end || queue.pending() <= backlog_jobs; },
        backlog_timeout);
  }
}

bool Cleaner::await_due() {
  bool have_run = true;
  for (Lane* lane : {&finalizers_, &disposals_}) {
    const std::uint64_t end = lane->queue.added();
    const auto is_done = [&] { return lane->queue.finished() >= end; };
    have_run &= await(*lane, is_done, backlog_timeout);
  }
  return have_run;
}

bool Cleaner::await_finalizers() {
  const std::uint64_t end = finalizers_.queue.added();
  return await(
      finalizers_, [&] { return finalizers_.queue.finished() >= end; }, out_of_memory_timeout);
}

bool Cleaner::await_at_end(Lane& lane, os::FunctionRef<bool()> ready) {
  if (!lane.has_thread) return true;

  const os::Duration look = closing_timeout / 4;
  os::Duration cpu = lane.thread->cpu_time();
  for (os::Duration idle{}, busy{}; idle < closing_timeout && busy < longest_work;) {
    const std::uint64_t before = lane.queue.progress();
    if (lane.queue.progressed.await_until(ready, os::Clock::now() + look)) return true;
    const os::Duration used = lane.thread->cpu_time() - cpu;
    cpu += used;
    const bool has_moved = lane.queue.progress() != before;
    busy = has_moved ? os::Duration() : busy + look;
    idle = has_moved || used > working_share * look ? os::Duration() : idle + look;
  }
  return false;
}

/// Lets the finalizers that are due run, and no later ones. Returns false if one is blocked.
bool Cleaner::finish_finalizers() {
  CleanupQueue& queue = finalizers_.queue;
  const std::uint64_t end = queue.added();
  const bool have_run = await_at_end(finalizers_, [&] { return queue.finished() >= end; });
  finalizers_.is_closed = true;
  arrived_.notify_all();
  return have_run && await_at_end(finalizers_, [&] { return queue.running() == 0; });
}

bool Cleaner::close() {
  if (!disposals_.has_thread) {
    host_.wind_up();
    return true;
  }
  const bool is_blocked = !finish_finalizers();

  is_salvaging_ = is_blocked;
  disposals_.is_closed = true;
  arrived_.notify_all();
  await_at_end(disposals_, [&] { return is_wound_up_ || (is_blocked && !is_salvaging_); });
  const std::scoped_lock lock(mutex_);
  if (is_wound_up_) return true;
  is_abandoned_ = true;
  disposals_.thread->detach();
  return false;
}

void Cleaner::salvage() {
  if (!disposals_.has_thread || in_cleanup || outstanding() == 0) return;
  finish_finalizers();
  is_salvaging_ = true;
  arrived_.notify_all();
  await_at_end(disposals_, [&] { return !is_salvaging_; });
}

void Cleaner::run_all(WeakTable& table, os::FunctionRef<Address(Word)> locate) {
  while (run_one(disposals_)) {
  }
  for (const auto& chunk : table.chunks.all()) {
    chunk->for_each(chunk->used(), [&](WeakEntry& entry) {
      if (entry.kind == WeakEntry::Kind::phantom) {
        save_remains(*entry.cleanup, locate(entry.key));
        run(*entry.cleanup, nullptr, 0);
        disposals_.queue.note_progress();
      }
      delete entry.cleanup;
    });
  }
}

}  // namespace tessera::runtime
