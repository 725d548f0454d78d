#pragma once

#include <atomic>

#include "os/function_ref.hpp"
#include "runtime/collectors/collector.hpp"

namespace tessera::runtime {

/// What a thread gets when it asks for memory or for a collection, under any collector. It holds
/// threads back when cleanups fall behind, and tries everything before memory counts as run out.
class Requests final : public Supplier {
 public:
  /// Neither need have been made yet.
  Requests(const HeapParts& heap, const std::unique_ptr<Collector>& collector)
      : heap_(heap), collector_(collector) {}

  // For a running thread.

  std::size_t admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                    std::size_t wanted) override;
  /// After collecting, it trims regions, waits for finalizers and clears soft references.
  bool collect_for(MutatorThread& thread, std::size_t regions,
                   os::FunctionRef<bool()> take) override;
  [[nodiscard]] std::size_t withheld_regions() const override {
    return Cleaner::is_in_cleanup() ? 0 : heap_.references.regions_for_finalizers();
  }
  /// Collects, or has a cycle start, if declared native memory has grown enough.
  void weigh_native_memory(MutatorThread& thread);
  /// Under verify=stress, a chance to collect.
  void stress(MutatorThread& thread);

 private:
  bool as_last_resort(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take);
  bool after_finalizers(MutatorThread& thread, os::FunctionRef<bool()> collect);
  void await_collection(MutatorThread& thread, Generation generation);
  void wait(MutatorThread& thread, os::FunctionRef<void()> until);

  const HeapParts& heap_;
  const std::unique_ptr<Collector>& collector_;
  /// Held by a thread that is about to run out of memory. Others wait for it, so that they cannot
  /// fill the heap with new garbage as fast as it is freed.
  os::FairLock shortage_;
  std::atomic<std::size_t> short_threads_{0};
  os::FairLock native_turn_;
  std::atomic<std::uint64_t> stress_chances_{0};
};

}  // namespace tessera::runtime
