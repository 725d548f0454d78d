#include "runtime/workers/work_queues.hpp"

#include <algorithm>

namespace tessera::runtime {
namespace {

constexpr std::size_t most_offered = 4096;  ///< Tasks, so that an offer is soon copied.
constexpr std::size_t most_dealt = 256;     ///< Tasks. A stack with more is not shallow.
/// About as long as it takes to wake a thread.
constexpr unsigned most_checks_between_offers = 16;

/// Half of a stack's tasks. In a shallow stack, which a tree leaves, the oldest half is nearly all
/// the work, and its giver would soon be asking for some back. So that is dealt out in turn.
Batch take_half(TaskStack& stack, Batch blank) {
  if (stack.size() > most_dealt)
    return stack.take_oldest(std::min(stack.size() / 2, most_offered), std::move(blank));
  Batch tasks = stack.take_oldest(stack.size(), std::move(blank));
  for (std::size_t at = 0; at < tasks.size(); ++at) {
    if (at % 2 == 0) {
      stack.push(tasks[at]);
    } else {
      tasks[at / 2] = tasks[at];
    }
  }
  tasks.resize(tasks.size() / 2);
  return tasks;
}

}  // namespace

WorkQueue::WorkQueue(WorkQueues& group) : router(*this, group, group.topology_), group_(group) {}

bool WorkQueue::share() {
  if (size() < 2 || !group_.any_is_hungry()) return false;
  group_.post(router.adopted(), take_half(*this, router.blank()));
  return true;
}

/// If others are soon hungry again after each offer, there is little in it for them, as when this
/// worker follows a list. So it makes offers less and less often, until it takes one itself.
void WorkQueue::check_in() {
  if (group_.topology_.is_spread()) router.feed();
  if (++checks_since_offer_ < checks_between_offers_ || !share()) return;
  checks_since_offer_ = 0;
  checks_between_offers_ = std::min(2 * checks_between_offers_, most_checks_between_offers);
}

WorkQueues::WorkQueues(const numa::Topology& topology, std::size_t workers)
    : topology_(topology), inboxes_(topology) {
  while (queues_.size() < workers) queues_.emplace_back(*this);
}

WorkQueue* WorkQueues::join(WorkerId worker) {
  if (worker != WorkerId{} && unfinished_++ >= ended) return nullptr;
  TESSERA_ASSERT("each-worker-has-a-queue", index(worker) < queues_.size());
  WorkQueue& queue = queues_[index(worker)];
  queue.router.start(topology_.current());
  queue.checks_between_offers_ = 1;
  return &queue;
}

bool WorkQueues::any_is_hungry() const {
  std::size_t idle = 0;
  std::size_t waiting = 0;
  for (const Inbox& inbox : inboxes_) {
    idle += inbox.idle;
    waiting += inbox.waiting;
  }
  return idle > waiting;
}

/// Wakes one worker, not all. If this node has none idle, the batch is not lost: its poster is
/// active, and looks at every inbox before it sleeps.
void WorkQueues::post(numa::Node node, Batch batch) {
  Inbox& inbox = inboxes_[node];
  TESSERA_ASSERT("ended-jobs-get-no-work", unfinished_ < ended);
  ++unfinished_;
  {
    const std::scoped_lock lock(inbox.mutex);
    inbox.batches.push_back(std::move(batch));
    ++inbox.waiting;
  }
  inbox.changed.notify_one();
  call_for_help(node);
}

void WorkQueues::call_for_help(numa::Node node) {
  if (inboxes_[node].waiting <= inboxes_[node].idle) return;
  for (const numa::Node other : topology_.by_distance(node).subspan(1)) {
    if (is_hungry(other)) return inboxes_[other].changed.notify_one();
  }
}

bool WorkQueues::has_batch_for(numa::Node node, numa::Node taker) const {
  const Inbox& inbox = inboxes_[node];
  const std::size_t waiting = inbox.waiting;
  return waiting != 0 && (node == taker || waiting > inbox.idle);
}

bool WorkQueues::take(WorkQueue& own, numa::Reach reach) {
  for (const numa::Node node : topology_.within(reach, own.node())) {
    if (!has_batch_for(node, own.node())) continue;
    Inbox& inbox = inboxes_[node];
    std::unique_lock lock(inbox.mutex);
    if (inbox.batches.empty()) continue;
    Batch batch = std::move(inbox.batches.back());
    inbox.batches.pop_back();
    --inbox.waiting;
    lock.unlock();
    own.push_all(batch);
    own.router.recycle(std::move(batch));
    own.router.adopt(node);
    own.checks_between_offers_ = 1;
    return true;
  }
  return false;
}

bool WorkQueues::find_while_active(WorkQueue& own, numa::Reach reach) {
  if (own.router.refill()) return true;
  own.reset();
  if (!take(own, reach)) return false;
  --unfinished_;  // The batch's count. This worker's own keeps it above zero.
  return true;
}

bool WorkQueues::find_work(WorkQueue& own) {
  if (find_while_active(own, numa::Reach::any_node)) return true;
  Inbox& inbox = inboxes_[own.node()];
  ++inbox.idle;
  // A worker that joins in between makes the exchange fail, and ends the job itself.
  if (std::size_t none = 0;
      --unfinished_ == 0 && unfinished_.compare_exchange_strong(none, ended)) {
    for (Inbox& each : inboxes_) each.changed.notify_all();
  }
  const auto has_ended = [&] { return unfinished_ >= ended; };
  const auto can_take = [&](numa::Node node) { return has_batch_for(node, own.node()); };
  bool found = false;
  while (!found && !has_ended()) {
    inbox.changed.await(
        [&] { return has_ended() || std::ranges::any_of(topology_.nodes(), can_take); });
    found = take(own, numa::Reach::any_node);
  }
  --inbox.idle;
  // Calls for several batches may all have come to this worker.
  if (found && topology_.is_spread()) {
    for (const numa::Node node : topology_.nodes()) call_for_help(node);
  }
  return found;
}

}  // namespace tessera::runtime
