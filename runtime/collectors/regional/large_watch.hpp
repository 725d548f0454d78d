#pragma once

#include <atomic>
#include <mutex>

#include "runtime/collectors/collector.hpp"

namespace tessera::runtime::regional {

/// Lets a young pause free a large object that holds references. Such an object is born old, and
/// stores between old objects usually leave no record. So for a while after its birth it is
/// *watched*: the store barrier remembers old slots that refer to it, as it does for a young
/// object.
///
/// That makes every store to an old object slower. So the watch ends when the object has survived
/// as long as a small one could stay young, or sooner if the program stores too much.
class LargeWatch {
 public:
  explicit LargeWatch(const HeapParts& heap) : heap_(heap), space_(heap.space) {}

  // For a running thread.
  /// Before it makes such an object: has every thread's barrier watch. May reach a safepoint.
  void prepare(MutatorThread& thread);
  /// Before any other thread can know of the object.
  void add(RegionIndex head);
  /// Counts stores that took the slow path. Returns false if nothing is watched any more, in which
  /// case the threads should be given new masks.
  [[nodiscard]] bool charge(std::size_t stores);

  // In a pause.
  /// Before an evacuation: the objects whose every referrer it can find.
  [[nodiscard]] os::Vector<RegionIndex> watched();
  /// After it.
  void age();
  /// Before anything else can free one of them.
  void forget_all();

 private:
  struct Entry {
    RegionIndex head;
    std::size_t age;
  };

  const HeapParts& heap_;
  Space& space_;
  /// Every thread has had the masks for watching since `space_.watches_large` was last set.
  std::atomic<bool> is_confirmed_{false};
  std::atomic<std::ptrdiff_t> stores_left_{0};
  std::atomic<bool> is_expected_{false};  ///< Some thread has prepared since the last evacuation.
  std::mutex mutex_;
  os::Vector<Entry> entries_;
};

}  // namespace tessera::runtime::regional
