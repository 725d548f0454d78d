#include "runtime/telemetry/listeners.hpp"

#include <algorithm>

#include "os/fatal.hpp"
#include "os/process.hpp"

namespace tessera::runtime {
namespace {

thread_local const Listeners* delivering = nullptr;

}  // namespace

Listeners::~Listeners() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  queued_.notify_one();
}

bool Listeners::has_listeners() const {
  const std::scoped_lock lock(mutex_);
  return !subscribers_.empty();
}

void Listeners::publish(std::span<const Event> events) {
  const std::scoped_lock lock(mutex_);
  if (subscribers_.empty()) return;
  if (queue_.size() >= queue_limit) {
    dropped_ += events.size();
    return;
  }
  queue_.insert(queue_.end(), events.begin(), events.end());
  published_ += events.size();
  queued_.notify_one();
}

std::uint64_t Listeners::subscribe(Listener listener) {
  const std::scoped_lock lock(mutex_);
  if (!thread_) thread_.emplace("tessera-events", [this] { run(); }).run_on(cpus_);
  subscribers_.push_back({++subscriptions_, std::move(listener), published_});
  return subscriptions_;
}

void Listeners::unsubscribe(std::uint64_t id) {
  if (delivering == this) {
    if (os::is_exiting()) return;  // A static Subscription, and a listener called `exit`.
    os::fatal("a listener ended a Subscription, which waits for listeners");
  }
  Subscribers gone;  // The listener's destructor runs after the unlock.
  std::unique_lock lock(mutex_);
  const auto leaving = std::ranges::find(subscribers_, id, &Subscriber::id);
  leaving->end_event = published_;
  progressed_.wait(lock, [&] { return delivered_ >= leaving->end_event; });
  gone.splice(gone.end(), subscribers_, leaving);
}

void Listeners::run() {
  delivering = this;
  std::unique_lock lock(mutex_);
  for (;;) {
    queued_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const Event event = queue_.front();
    queue_.pop_front();
    // A subscriber that is owed this event cannot leave before it has been delivered.
    for (const Subscriber& each : subscribers_) {
      if (delivered_ < each.first_event || delivered_ >= each.end_event) continue;
      lock.unlock();
      each.listener(event);
      lock.lock();
    }
    ++delivered_;
    progressed_.notify_all();
  }
}

}  // namespace tessera::runtime
