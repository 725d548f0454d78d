#include "runtime/memory/memory_service.hpp"

#include <algorithm>

namespace tessera::runtime {

MemoryService::MemoryService(Views& views, FramePool& pool, LargeArea& large,
                             const numa::Topology& topology, Settings settings)
    : views_(views),
      pool_(pool),
      large_(large),
      topology_(topology),
      settings_(settings),
      demand_(topology),
      thread_("tessera-memory", [this] { run(); }) {}

void MemoryService::stop() {
  stopping_ = true;
  wake();
}

void MemoryService::wake() {
  woken_ = true;
  if (!stopping_) thread_.try_start();
  notifier_.notify_all();
}

void MemoryService::stand_in() {
  if (!thread_.try_start()) work_once();
}

void MemoryService::hold_and_wait() {
  constexpr os::Duration patience = std::chrono::milliseconds(10);  // Outlasts a usual commit.
  hold();
  rested_.await_until([&] { return !is_working_; }, os::Clock::now() + patience);
}

void MemoryService::resume() {
  held_ = false;
  wake();
}

void MemoryService::set_limit(std::size_t frames) {
  limit_ = frames;
  if (pool_.committed() <= frames || pool_.ready() == 0) return;
  over_limit_ = true;
  wake();
}

void MemoryService::note_demand(numa::Node node) {
  last_demand_ = os::Clock::now();
  if (frames_wanted(node) == 0 && !runs_short(node)) return;
  waker_.note();
  demand_[node] = true;
  wake();
}

/// The lead grows with the heap, so a heap that is hardly used commits hardly anything, and a busy
/// one has the room for its survivors by the time it collects.
std::size_t MemoryService::frames_wanted(numa::Node node) const {
  if (pool_.is_small()) return 0;
  const std::size_t committed = pool_.committed();
  const std::size_t expected = std::min({expected_.load(), limit(), pool_.limit()});
  const std::size_t lead = divide_up(std::max<std::size_t>(1, pool_.used() / 2), topology_.size());
  const std::size_t ready = pool_.ready(node);
  return committed < expected && ready < lead ? std::min(expected - committed, lead - ready) : 0;
}

/// Whether a node is about to run out of free frames while the others have plenty.
bool MemoryService::runs_short(numa::Node node) const {
  return topology_.is_spread() && pool_.ready(node) < 2 && pool_.ready() > 4 * topology_.size();
}

void MemoryService::commit_ahead() {
  for (const numa::Node node : topology_.nodes()) {
    if (!demand_[node].exchange(false)) continue;
    // The kernel zeroes a huge page in one go, so that had best be on another core.
    waker_.step_aside();
    while (may_work() && !pool_.is_full(node) &&
           ((frames_wanted(node) != 0 && pool_.grow(node)) ||
            (runs_short(node) && pool_.provide(node)))) {
      sharing_.offer_core();
      waker_.step_aside();
    }
  }
}

void MemoryService::move_later(Frame frame, numa::Node node) {
  {
    const std::scoped_lock lock(moves_mutex_);
    moves_.emplace_back(frame, node);
  }
  if (!held_) wake();
}

bool MemoryService::move_one() {
  const std::scoped_lock moving(moving_);
  std::unique_lock lock(moves_mutex_);
  if (moves_.empty()) return false;
  const auto [frame, node] = moves_.front();
  moves_.pop_front();
  lock.unlock();
  if (pool_.move(frame, node)) ++moved_;
  return true;
}

void MemoryService::finish_moves() {
  while (move_one()) {
  }
}

os::Instant MemoryService::give_frames_back(os::Instant now) {
  if (now < next_punch_) return next_punch_;
  const os::Instant cutoff = now - settings_.idle_after;
  // A program that goes on taking frames would only have these committed again.
  const os::Instant demanded = last_demand_;
  constexpr std::size_t margin_parts = 16;  // One more, since collections differ in what they need.
  const std::size_t expected = expected_;
  const std::size_t floor =
      demanded > cutoff ? std::min(expected + expected / margin_parts, limit()) : 0;
  std::size_t ceiling = std::max(settings_.soft_frames, expected);
  // Only once for each limit: a heap that needs more would give its eden back after every pause.
  if (over_limit_.exchange(false)) ceiling = std::min(ceiling, limit());
  if (gives_back_all_.exchange(false)) ceiling = std::min(ceiling, floor);
  if (pool_.committed() > floor &&
      (pool_.free_since().value_or(now) < cutoff || pool_.committed() > ceiling)) {
    if (!puncher_) puncher_.emplace(views_.file());
    while (may_work() && pool_.shrink(*puncher_, cutoff, floor, ceiling)) {
      if (puncher_->was_refused()) {
        punch_back_off_ = std::max<os::Duration>(2 * punch_back_off_, std::chrono::milliseconds(1));
        return next_punch_ = now + punch_back_off_;
      }
      punch_back_off_ = {};
      sharing_.offer_core();
    }
  }
  const auto since = pool_.free_since();
  if (!since) return os::Instant::max();
  return (pool_.committed() <= floor ? std::max(*since, demanded) : *since) + settings_.idle_after;
}

os::Instant MemoryService::give_metadata_back(os::Instant now) {
  constexpr std::size_t worth_releasing = 4 * mib;  // Less comes and goes with each collection.
  constexpr std::size_t cycle_parts = 8;            // One of the heap may go on a cycle's tables.
  const std::size_t unreleased = os::unreleased_metadata_bytes();
  if (unreleased < worth_releasing) return os::Instant::max();
  // A program that goes on taking frames will have another collection.
  if (const os::Instant quiet = last_demand_.load() + settings_.idle_after;
      now < quiet && unreleased < views_.geometry().bytes_of(pool_.committed()) / cycle_parts)
    return quiet;
  if (now < next_release_) return next_release_;
  os::release_free_metadata();
  next_release_ = now + settings_.idle_after;
  return os::Instant::max();
}

os::Instant MemoryService::work(bool was_woken) {
  const os::Instant now = os::Clock::now();
  if (was_woken) last_woken_ = now;
  os::Instant deadline = os::Instant::max();
  if (!may_work()) return deadline;

  // Small pages cost too much to fault in again, so their page tables go only when all is quiet.
  const os::Instant quiet = last_woken_ + settings_.idle_after;
  if (pool_.huge() * 2 >= pool_.committed() || now >= quiet) views_.drop_stale_page_tables();
  large_.unmap_retired();
  if (now >= quiet && large_.has_unused_tables()) large_.close_unused_tables();
  if (views_.has_stale_page_tables() || large_.has_unused_tables()) deadline = quiet;
  do {
    commit_ahead();
  } while (may_work() && move_one());
  if (settings_.keeps_memory) return deadline;
  return std::min({deadline, give_frames_back(now), give_metadata_back(now)});
}

os::Instant MemoryService::work_once() {
  const std::scoped_lock lock(working_);
  is_working_ = true;
  const os::Instant deadline = work(woken_.exchange(false));
  is_working_ = false;
  rested_.notify_all();
  return deadline;
}

void MemoryService::run() {
  // A stand-in may have left something to do.
  for (os::Instant deadline = os::Clock::now(); !stopping_;) {
    notifier_.await_until([&] { return woken_.load(); }, deadline);
    deadline = work_once();
  }
}

}  // namespace tessera::runtime
