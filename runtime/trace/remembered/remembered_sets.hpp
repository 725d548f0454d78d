#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "runtime/memory/space.hpp"
#include "runtime/trace/remembered/slot_set.hpp"

namespace tessera::runtime {

enum class Tracking : std::uint8_t {
  untracked,
  updating,  ///< New references to the region are recorded, but older ones may be missing.
  complete,
  watched,  ///< A large object whose referrers are in the young generation's set.
  reached,  ///< The same, and the last evacuation to ask has found that it is alive.
};

/// The slots of old objects that may point into the young generation, or into each old region that
/// is about to be evacuated. What is not here yet has a dirty card.
///
/// Their memory has a limit. Past it the least wanted regions stop being tracked, and young
/// references are left to their cards. So does a region with so many referrers that its set would
/// crowd out the others.
class RememberedSets {
 public:
  explicit RememberedSets(const Space& space);

  /// One thread's additions. It takes the lock once for many.
  class Writer {
   public:
    explicit Writer(RememberedSets& sets) : sets_(sets), geometry_(sets.space_.geometry) {}
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { flush(); }

    void add_young(Address slot) { add(young_target, slot); }
    /// For a `slot` that holds the old reference `value`.
    [[gnu::always_inline]] void add_if_tracked(Address slot, Word value) {
      const RegionIndex target = geometry_.region(Address(value));
      if (sets_.is_tracked(target) && target != geometry_.region(slot)) add(target, slot);
    }

   private:
    friend RememberedSets;
    static constexpr auto young_target = static_cast<RegionIndex>(~0U);
    struct Addition {
      RegionIndex target;
      Offset slot;
    };

    void add(RegionIndex target, Address slot) {
      additions_[count_++] = {target, geometry_.offset(slot)};
      if (count_ == additions_.size()) flush();
    }
    void flush() {
      if (count_ != 0) sets_.add(std::span(additions_).first(std::exchange(count_, 0)));
    }

    RememberedSets& sets_;
    const Geometry geometry_;
    std::size_t count_ = 0;
    std::array<Addition, 256> additions_;
  };

  /// Adds the addresses of old slots to the young set, or returns false if that is full.
  bool add_young(std::span<const Word> slots);

  /// Relaxed: tracking starts in a pause or before its object is shared, and an entry that comes
  /// after its end is dropped.
  [[nodiscard]] Tracking tracking(RegionIndex region) const {
    return tracking_[index(region)].load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool is_tracked(RegionIndex region) const {
    return tracking(region) != Tracking::untracked;
  }

  /// A region that has been evacuated has none, though a watched object may now lie in it.
  [[nodiscard]] bool has_set(RegionIndex region) const {
    const Tracking state = tracking(region);
    return state == Tracking::updating || state == Tracking::complete;
  }

  /// For a large object that no old slot refers to yet. In a pause, forgets that it was reached.
  void watch(RegionIndex head) { tracking_[index(head)] = Tracking::watched; }
  void unwatch(RegionIndex head) { tracking_[index(head)] = Tracking::untracked; }
  [[nodiscard]] bool is_watched(RegionIndex region) const {
    return tracking(region) >= Tracking::watched;
  }
  void reach_if_watched(RegionIndex region) {
    if (tracking(region) == Tracking::watched) tracking_[index(region)] = Tracking::reached;
  }

  [[nodiscard]] std::size_t young_slots() const { return young_slots_; }
  [[nodiscard]] bool young_is_full() const {
    return young_slots_ * sizeof(std::uint32_t) > limit() / 4 || bytes_ > limit();
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// With two card tables, a fortieth comes to 2.9% of the heap. A tiny heap needs more.
  [[nodiscard]] std::size_t limit() const {
    return std::max(128 * kib, space_.geometry.bytes_of(space_.frames.committed()) / 40);
  }

  // The rest only in a pause.

  /// Starts sets for `regions`, the most wanted first.
  void track(std::span<const RegionIndex> regions);
  /// Says that every reference to the tracked regions is now recorded.
  void complete();
  void untrack(RegionIndex region);
  /// Drops every set but the young generation's.
  void untrack_all();
  [[nodiscard]] bool any_tracked() const { return tracked_ != 0; }

  [[nodiscard]] const SlotSet& young() const { return young_; }
  [[nodiscard]] const SlotSet& of(RegionIndex region) const { return sets_[index(region)]; }
  /// Hands a set over for an evacuation. Its memory still counts until it is given to `discard`.
  SlotSet take_young();
  SlotSet take(RegionIndex region);
  void discard(SlotSet&& set) { bytes_ -= std::exchange(set, {}).bytes(); }

  /// Voids the entries, in every set, whose slots are in `count` regions from `first`.
  void forget_slots_in(RegionIndex first, std::size_t count);
  [[nodiscard]] bool is_valid(Offset slot, Epoch epoch) const {
    return epoch >= valid_from_[index(space_.geometry.region(slot))];
  }
  /// At the end of marking: drops the young set's entries for the slots of dead objects, whose room
  /// is about to be used again.
  void forget_dead_slots();
  [[nodiscard]] bool has_many_epochs() const { return epoch_ > Epoch{1 << 16}; }
  /// Keeps epochs small. Every set but the young generation's must be empty.
  void restart_epochs();

 private:
  void add(std::span<const Writer::Addition> additions);
  void filter_young(os::FunctionRef<bool(Offset slot)> keeps);

  const Space& space_;

  os::ZeroedVector<std::atomic<Tracking>> tracking_;  ///< By region, as is the next.
  os::ZeroedVector<Epoch> valid_from_;
  Epoch epoch_{};

  std::mutex mutex_;
  SlotSet young_;
  os::Vector<SlotSet> sets_;
  os::Vector<RegionIndex> ranked_;  ///< Every tracked region, and some that no longer are.
  std::size_t tracked_ = 0;
  std::atomic<std::size_t> young_slots_{0};
  std::atomic<std::size_t> bytes_{0};
};

}  // namespace tessera::runtime
