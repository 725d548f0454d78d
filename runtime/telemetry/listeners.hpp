#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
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

  /// Queues events for the listeners that there are now. `deliver` then wakes their thread.
  void publish(std::span<const Event> events);
  void deliver() { queued_.notify_one(); }
  /// Both, for one event outside a pause.
  void announce(const Event& event) {
    publish({&event, 1});
    deliver();
  }

  std::uint64_t subscribe(Listener listener);

  /// Returns once the listener has had every event published so far, and will have no more.
  void unsubscribe(std::uint64_t id);

  [[nodiscard]] bool has_listeners() const;

 private:
  static constexpr std::size_t queue_limit = 1 << 16;  ///< Events, for a listener that is stuck.

  struct Subscriber : os::Metadata {
    std::uint64_t id;
    Listener listener;
    std::uint64_t first_event;
    std::uint64_t end_event;
  };

  void run();

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> dropped_{0};
  os::Deque<Event> queue_;
  std::uint64_t published_ = 0;
  std::uint64_t delivered_ = 0;
  std::uint64_t subscriptions_ = 0;
  os::Vector<std::unique_ptr<Subscriber>> subscribers_;
  bool stopping_ = false;
  std::condition_variable queued_;
  std::condition_variable progressed_;
  os::CpuSet cpus_ = os::CpuSet::of_this_thread();  ///< Not those of the first subscriber.
  std::optional<os::Thread> thread_;
};

}  // namespace tessera::runtime
