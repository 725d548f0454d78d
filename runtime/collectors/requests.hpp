#pragma once

#include <atomic>
#include <string_view>

#include "os/function_ref.hpp"
#include "runtime/collectors/collector.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {

/// Turns mutators' wishes for a collection into pauses. The thread that asks does the work, so a
/// short pause wakes nobody. Requests queue for the turn, and one is dropped if a collection that
/// satisfies it began after it was made.
class Requests {
 public:
  explicit Requests(Runtime& runtime) : runtime_(runtime) {}

  /// Collects, as hard as it takes for `take` to succeed. That is called before any other thread
  /// can run, and wants `regions`. Returns false if memory has run out. If another thread has
  /// collected meanwhile, returns true without calling it.
  bool collect_for(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take);
  void collect(MutatorThread& thread, Collection extent);
  /// Collects, whatever `explicit-gc` says.
  void collect(MutatorThread& thread, Effort effort, std::string_view cause);
  /// Collects before the allocator's budget is spent.
  void collect_early(MutatorThread& thread, std::string_view cause);
  /// Collects, or has a cycle start, if declared native memory has grown enough.
  void weigh_native_memory(MutatorThread& thread);
  /// Calls `look` in a pause, after a thorough collection if the collector makes those in one.
  void inspect(MutatorThread& thread, std::string_view cause, os::FunctionRef<void(Pause&)> look);
  /// The same with no collection.
  void observe(MutatorThread& thread, std::string_view cause, os::FunctionRef<void(Pause&)> look);
  /// For a collector's own thread.
  void collect(const Safepoints::Turn& turn, std::string_view cause);

  /// Under verify=stress, a chance to collect.
  void stress(MutatorThread& thread);

 private:
  template <class Work>
  bool pause_unless_merged(MutatorThread& thread, const std::atomic<std::uint64_t>& merges_with,
                           std::string_view cause, Work&& work);
  void pause_for(const Safepoints::Turn& turn, std::string_view cause,
                 os::FunctionRef<void(Pause&)> work);
  void run(Pause& pause, Effort effort, std::size_t wanted_regions);

  Runtime& runtime_;
  std::atomic<std::uint64_t> collections_{0};
  std::atomic<std::uint64_t> thorough_collections_{0};
  std::atomic<std::uint64_t> chances_{0};
};

}  // namespace tessera::runtime
