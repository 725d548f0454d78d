#include "runtime/workers/work_queues.hpp"

#include <algorithm>
#include <span>

namespace tessera::runtime {
namespace {

constexpr std::size_t most_offered = 4096;

}  // namespace

void WorkQueue::share() {
  // A stale count only delays the offer until the next check.
  if (size() < 2 || group_->idle_.load(std::memory_order_relaxed) == 0 || offers_) return;
  {
    const std::scoped_lock lock(mutex_);
    shared_ = take_oldest(std::min(size() / 2, most_offered));
    offers_ = true;
  }
  group_->changed_.notify_all();
}

bool WorkQueue::steal_from(WorkQueue& victim) {
  if (!victim.offers_) return false;
  const std::scoped_lock lock(victim.mutex_);
  // Leave some if others are idle too.
  const std::size_t left = &victim != this && group_->idle_ > 1 ? victim.shared_.size() / 2 : 0;
  push_all(std::span(victim.shared_).subspan(left));
  victim.shared_.resize(left);
  victim.offers_ = left != 0;
  return !empty();
}

WorkQueues::WorkQueues(const numa::Topology& topology, std::size_t workers)
    : topology_(topology), queues_(workers) {
  for (WorkQueue& queue : queues_) queue.group_ = this;
}

void WorkQueues::begin(std::size_t workers) {
  workers_ = workers;
  active_ = 1;
}

bool WorkQueues::try_activate() {
  std::size_t active = active_;
  while (active != 0 && !active_.compare_exchange_weak(active, active + 1)) {
  }
  return active != 0;
}

WorkQueue* WorkQueues::join(WorkerId worker) {
  if (worker != WorkerId{} && !try_activate()) return nullptr;
  WorkQueue& queue = queues_[index(worker)];
  queue.node_ = topology_.current();
  return &queue;
}

bool WorkQueues::any_offer() const {
  return std::ranges::any_of(std::span(queues_).first(workers_),
                             [](const WorkQueue& queue) { return queue.offers_.load(); });
}

bool WorkQueues::try_steal(WorkQueue& own) {
  const auto self = static_cast<std::size_t>(&own - queues_.data());
  for (const numa::Node node : topology_.by_distance(own.node())) {
    for (std::size_t step = 0; step < workers_; ++step) {
      WorkQueue& victim = queues_[(self + step) % workers_];
      if (victim.node() == node && own.steal_from(victim)) return true;
    }
  }
  return false;
}

bool WorkQueues::find_work(WorkQueue& own) {
  own.reset();
  ++idle_;
  bool found = try_steal(own);
  while (!found) {
    if (--active_ == 0) changed_.notify_all();
    changed_.await([&] { return active_ == 0 || any_offer(); });
    if (!try_activate()) break;
    found = try_steal(own);
  }
  --idle_;
  return found;
}

}  // namespace tessera::runtime
