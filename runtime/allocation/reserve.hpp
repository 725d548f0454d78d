#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "os/metadata.hpp"
#include "runtime/heap/region.hpp"

namespace tessera::runtime {

class Runtime;
struct MutatorThread;

/// A thread's part in its NoMove scopes.
struct NoMoveState {
  std::size_t depth = 0;
  std::size_t promised = 0;  ///< Frames of the reserve that are this thread's to take.
  /// What the collector has yet to be told of, by the kind of region.
  std::array<std::size_t, static_cast<std::size_t>(RegionKind::large_tail)> unadmitted{};
};

/// Committed frames that are set aside for threads that cannot wait for a collection. Each scope is
/// promised enough for what it asked, and uses them only once the heap has no others.
class Reserve {
 public:
  explicit Reserve(Runtime& runtime) : runtime_(runtime) {}

  /// May collect. Returns false if memory has run out.
  bool promise(MutatorThread& thread, std::size_t bytes);
  /// `count` of the thread's frames, in ascending order, or none.
  os::Vector<Frame> take(MutatorThread& thread, std::size_t count);
  void release(MutatorThread& thread);

 private:
  bool try_promise(std::size_t count);
  bool gather(MutatorThread& thread, std::size_t count);
  os::Vector<Frame> pop(std::size_t count);

  Runtime& runtime_;
  std::atomic<std::size_t> unpromised_{0};
  std::mutex mutex_;
  os::Vector<Frame> frames_;
};

}  // namespace tessera::runtime
