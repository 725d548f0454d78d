#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <span>

#include "os/metadata.hpp"
#include "os/thread.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {

/// The delivery of a heap's events. Listeners run on a thread of their own,
/// so a slow one delays neither a pause nor the program.
class Listeners {
 public:
  using Listener = std::function<void(const Event&)>;

  ~Listeners();

  [[nodiscard]] std::uint64_t dropped_events() const { return dropped_; }

  /// Queues events for the listeners that there are now, and wakes their thread.
  void publish(std::span<const Event> events);

  std::uint64_t subscribe(Listener listener);

  /// Returns once the listener has had every event published so far, and will have no more.
  void unsubscribe(std::uint64_t id);

  [[nodiscard]] bool has_listeners() const;

 private:
  static constexpr std::size_t queue_limit = 1 << 16;  ///< Events, for a listener that is stuck.

  struct Subscriber {
    std::uint64_t id;
    Listener listener;
    std::uint64_t first_event;
    std::uint64_t end_event = UINT64_MAX;
  };
  using Subscribers = std::list<Subscriber, os::MetadataAllocator<Subscriber>>;

  void run();

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> dropped_{0};
  os::Deque<Event> queue_;
  std::uint64_t published_ = 0;
  std::uint64_t delivered_ = 0;
  std::uint64_t subscriptions_ = 0;
  Subscribers subscribers_;
  bool stopping_ = false;
  std::condition_variable queued_;
  std::condition_variable progressed_;
  os::CpuSet cpus_ = os::CpuSet::of_this_thread();  ///< Not those of the first subscriber.
  std::optional<os::Thread> thread_;
};

}  // namespace tessera::runtime
