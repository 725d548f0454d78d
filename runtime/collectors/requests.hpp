#pragma once

#include <atomic>
#include <string_view>

#include "os/function_ref.hpp"
#include "runtime/collectors/collector.hpp"

namespace tessera::runtime {

/// What a thread gets when it asks for memory or for a collection, under any collector. It holds
/// threads back when cleanups fall behind, and tries everything before memory counts as run out.
class Requests {
 public:
  explicit Requests(Runtime& runtime) : runtime_(runtime) {}

  // For a running thread.

  /// As Collector::admit.
  std::size_t admit(MutatorThread& thread, RegionKind kind, std::size_t least, std::size_t wanted);
  /// As Collector::make_room, and then it waits for finalizers, clears soft references and trims
  /// regions. `take` is called before other threads can use what a collection has freed.
  bool collect_for(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take);
  /// How many free regions the calling thread must leave for finalizers to allocate in.
  [[nodiscard]] std::size_t withheld_regions() const;
  /// Collects, or has a cycle start, if declared native memory has grown enough.
  void weigh_native_memory(MutatorThread& thread);
  /// Under verify=stress, a chance to collect.
  void stress(MutatorThread& thread);
  /// Waits for the end of what Collector::start_collection began.
  void await_collection(MutatorThread& thread, Generation generation);

  /// For a thread of the heap's own.
  void collect_unattached(Effort effort, std::string_view cause);

 private:
  bool as_last_resort(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take);
  bool after_finalizers(MutatorThread& thread, os::FunctionRef<bool()> collect);
  void wait(MutatorThread& thread, os::FunctionRef<void()> until);

  Runtime& runtime_;
  /// Held by a thread that is about to run out of memory. Others wait for it, so that they cannot
  /// fill the heap with new garbage as fast as it is freed.
  os::FairLock shortage_;
  std::atomic<std::size_t> short_threads_{0};
  os::FairLock native_turn_;
  std::atomic<std::uint64_t> stress_chances_{0};
};

}  // namespace tessera::runtime
