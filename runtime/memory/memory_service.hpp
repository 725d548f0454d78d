#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "os/core_sharing.hpp"
#include "os/futex.hpp"
#include "os/late_thread.hpp"
#include "runtime/memory/frame_pool.hpp"
#include "runtime/memory/large_area.hpp"

namespace tessera::runtime {

/// The thread that makes most of the heap's memory system calls, so that pauses and mutators make
/// few: it commits ahead of need, gives idle memory back, and drops stale mappings. It starts
/// when it is first woken.
class MemoryService {
 public:
  struct Settings {
    bool keeps_memory;  ///< Never gives any back.
    os::Duration idle_after;
    std::size_t soft_frames;
  };

  MemoryService(Views& views, FramePool& pool, LargeArea& large, const numa::Topology& topology,
                Settings settings);
  ~MemoryService() { stop(); }

  /// Has the thread end soon. The destructor waits for it.
  void stop();

  /// How many frames the collector expects to use until the end of its next collection.
  void expect(std::size_t frames) { expected_ = frames; }

  /// How many frames the machine and the cgroup can spare. Free ones beyond that go back now.
  void set_limit(std::size_t frames);
  [[nodiscard]] std::size_t limit() const { return limit_; }

  /// Has every free frame go back now, once, except those that the program is working through.
  void give_back_spare() {
    gives_back_all_ = true;
    wake();
  }
  /// Call after taking a frame on behalf of a thread on `node`.
  void note_demand(numa::Node node);

  /// Has a frame's pages moved to `node`, after the pause if there is one.
  void move_later(Frame frame, numa::Node node);
  /// Returns when the moves that were asked for have been tried. Not in a pause.
  void finish_moves();
  [[nodiscard]] std::uint64_t moved_frames() const { return moved_; }

  /// While held, the service starts nothing new.
  void hold() { held_ = true; }
  /// Also waits a while for what it has started. A commit holds the process's mapping lock, for
  /// which a pause that arms the polling pages would wait.
  void hold_and_wait();
  void resume();
  /// Call after freeing regions outside a pause.
  void wake();

  /// Whether the kernel has refused the thread. Another must then call `stand_in` now and then.
  [[nodiscard]] bool lacks_thread() const { return thread_.was_refused(); }
  void stand_in();

 private:
  void run();
  os::Instant work_once();
  os::Instant work(bool was_woken);
  void commit_ahead();
  bool move_one();
  // Each returns when it next has something to do.
  os::Instant give_frames_back(os::Instant now);
  os::Instant give_metadata_back(os::Instant now);
  [[nodiscard]] std::size_t frames_wanted(numa::Node node) const;
  [[nodiscard]] bool runs_short(numa::Node node) const;

  [[nodiscard]] bool may_work() const { return !held_ && !stopping_; }

  Views& views_;
  FramePool& pool_;
  LargeArea& large_;
  const numa::Topology& topology_;
  Settings settings_;

  numa::PerNode<std::atomic<bool>> demand_;
  std::mutex moving_;  ///< Held during a move.
  std::mutex moves_mutex_;
  os::Deque<std::pair<Frame, numa::Node>> moves_;
  std::atomic<std::uint64_t> moved_{0};
  std::atomic<std::size_t> expected_{0};
  std::atomic<std::size_t> limit_{SIZE_MAX};
  std::atomic<bool> over_limit_{false};
  std::atomic<bool> gives_back_all_{false};
  std::atomic<bool> held_{false};
  std::atomic<bool> woken_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> is_working_{false};
  std::atomic<os::Instant> last_demand_{};
  os::LastCpu waker_;
  os::Notifier notifier_;
  os::Notifier rested_;

  std::mutex working_;  ///< Guards the rest, which a stand-in may be using when the thread starts.
  os::CoreSharing sharing_;
  os::Instant last_woken_ = os::Clock::now();
  std::optional<os::HolePuncher> puncher_;
  os::Duration punch_back_off_{};  ///< Doubles each time in a row that the kernel refuses.
  os::Instant next_punch_;
  os::Instant next_release_;

  os::LateThread thread_;
};

}  // namespace tessera::runtime
