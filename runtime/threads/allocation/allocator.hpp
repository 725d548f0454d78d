#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/memory/space.hpp"
#include "runtime/objects/object.hpp"
#include "runtime/objects/types.hpp"
#include "runtime/threads/allocation/reserve.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {

/// Where objects come from when the buffer's fast path fails: a new buffer, eden itself, or regions
/// of their own. It takes regions until its budget is spent, and then asks for a collection.
class Allocator {
 public:
  Allocator(const Options& options, Space& space, Safepoints& safepoints, Supplier& supplier);

  /// Returns room for an object, which the caller makes walkable before its next safepoint.
  /// A large object comes zeroed.
  std::optional<Address> allocate(MutatorThread& thread, const Type& type, std::size_t bytes);

  /// Has the large object at `head`, which the caller keeps alive, cover `bytes` where it is, if
  /// there are addresses and memory for that. The caller gives it its new length before its next
  /// safepoint.
  [[nodiscard]] bool extend(MutatorThread& thread, RegionIndex head, std::size_t bytes);

  /// Does the pacing and counting for between `least` and `wanted` bytes of pretenured objects, and
  /// returns how many the thread may make. It may collect.
  std::size_t admit_old(MutatorThread& thread, std::size_t least, std::size_t wanted);

  /// After a NoMove scope: does the pacing and collecting that its allocation was spared.
  void settle(MutatorThread& thread);

  // In a pause.
  static void retire_buffer(MutatorThread& thread);
  void close_eden();
  void set_budget(std::size_t regions) {
    budget_ = std::max<std::ptrdiff_t>(1, static_cast<std::ptrdiff_t>(regions));
  }

  /// At any time. The budget may go below zero.
  void add_to_budget(std::ptrdiff_t regions) { budget_ += regions; }

  /// For a collector that has other means of deciding when to collect.
  void lift_budget() { set_budget(PTRDIFF_MAX / 2); }
  [[nodiscard]] std::size_t budget() const {
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, budget_));
  }

  [[nodiscard]] std::uint64_t allocated_bytes() const;

  Reserve reserve;

 private:
  struct alignas(os::cache_line_bytes) Eden {
    std::atomic<Region*> region{nullptr};
    std::atomic<std::uint64_t> allocated{0};
    std::atomic<bool> is_setting_aside{false};  ///< Some thread is getting room to be shared.
    std::mutex mutex;
  };

  enum class Opened : std::uint8_t { yes, needs_commit, over_budget };

  std::optional<Address> allocate_small(MutatorThread& thread, std::size_t bytes);
  std::optional<Address> allocate_large(MutatorThread& thread, RegionKind kind, std::size_t bytes,
                                        std::optional<RegionIndex> after = {});
  std::optional<Address> allocate_small_unmoving(MutatorThread& thread, std::size_t bytes);
  std::optional<Address> allocate_large_unmoving(MutatorThread& thread, RegionKind kind,
                                                 std::size_t bytes);
  std::optional<Interval> take_admitted(MutatorThread& thread, std::size_t least, std::size_t most);
  std::optional<Interval> take_shared(MutatorThread& thread, std::size_t least);
  std::optional<Interval> take_from_eden(MutatorThread& thread, std::size_t least,
                                         std::size_t wanted);
  std::optional<Interval> take_collected(Eden& eden, numa::Node node, std::size_t least,
                                         std::size_t wanted);
  std::optional<Interval> take_hole(numa::Node node, numa::Reach reach, std::size_t least,
                                    std::size_t wanted);
  std::optional<Interval> carve(Region* region, std::size_t least, std::size_t wanted) const;
  Opened open_eden(Eden& eden, const Region* full, numa::Node node, FramePool::Reach reach);
  [[nodiscard]] bool may_take(std::size_t regions) const;
  bool try_spend(std::size_t regions);

  Safepoints& safepoints_;
  Supplier& supplier_;
  const bool has_buffers_;  ///< Not under stress, where every allocation is a chance to collect.
  Space& space_;
  numa::PerNode<Eden> eden_;
  std::atomic<std::ptrdiff_t> budget_{0};
  std::atomic<std::size_t> taken_from_holes_{0};  ///< In bytes, since eden was closed.
};

}  // namespace tessera::runtime
