#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <tessera/tessera.hpp>
#include <vector>

namespace tessera::stress::weak {

/// Says that a cleanup has run.
struct Notice {
  std::uint64_t number;
  std::uint64_t id;         ///< What the cleanup saw of its object.
  Root<Any> resurrected{};  ///< Null unless it is a finalizer that kept its object.
};

/// Cleanups run on any thread and at any time, even after their graph has gone. So they only leave
/// notices here, for the graph's next visitor.
class Mailbox {
 public:
  /// Call when a phantom or a destructor has been added.
  void owe() { ++owed_; }

  /// From a phantom or a destructor.
  void post(std::uint64_t number, std::uint64_t id);
  /// From a finalizer. `resurrected` may be null.
  void post(Mutator& mutator, std::uint64_t number, std::uint64_t id, Ref<Any> resurrected);

  /// In the order of their posting.
  std::vector<Notice> take();

  /// From now on no notice is kept, so no Root outlasts the heap.
  void close();
  /// For when the heap has ended. Throws Mismatch unless each phantom and destructor runs once.
  void audit_after_heap() const;

 private:
  std::mutex mutex_;  ///< Never held across a safepoint, so a running thread may wait for it.
  std::vector<Notice> notices_;
  bool is_closed_ = false;
  std::atomic<std::int64_t> owed_{0};
};

/// Runs the heap's cleanups, or waits for other threads to, until none is due or running. Throws
/// Mismatch if that never comes.
void drain_cleanups(Mutator& mutator, const Heap& heap);

}  // namespace tessera::stress::weak
