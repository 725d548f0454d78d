#pragma once

#include <atomic>
#include <bit>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/memory/frame_pool.hpp"
#include "runtime/memory/views.hpp"

namespace tessera::runtime {

/// Hands out contiguous addresses for objects of more than one region. They go far apart in the
/// *roomy* part, where they can grow, and when that is crowded in the rest, first fit.
class LargeArea {
 public:
  LargeArea(Views& views, const FramePool& pool);

  /// Returns the first of the regions that now show `frames`. Not for use in a pause.
  std::optional<RegionIndex> map(std::span<const Frame> frames);

  /// Gives the object at `first` addresses for `count` regions in all, if those that follow it are
  /// free. The caller maps them. Not for use in a pause.
  [[nodiscard]] bool widen(RegionIndex first, std::size_t count);

  /// Notes that the object at `first` is dead. Its frames can be reused at once; its addresses
  /// wait for `unmap_retired`, which keeps that system call out of the pause.
  void retire(RegionIndex first);
  void unmap_retired();

  /// The side tables stay open where objects of the roomy part have died, since the next ones tend
  /// to go there too. This closes them.
  void close_unused_tables();
  [[nodiscard]] bool has_unused_tables() const { return deaths_since_closing_ != 0; }

  /// No region at or after this one has ever been handed out, except in the roomy part.
  [[nodiscard]] std::size_t high_water() const { return high_water_; }

  /// Calls `visit(RegionIndex)` for each region of the roomy part that is handed out.
  template <class Visit>
  void for_each_roomy(Visit&& visit) const {
    for (std::size_t word = 0; word < roomy_taken_.size(); ++word) {
      for (std::uint64_t bits = roomy_taken_[word]; bits != 0; bits &= bits - 1) {
        visit(roomy_ + (word * 64 + static_cast<unsigned>(std::countr_zero(bits))));
      }
    }
  }

 private:
  struct Run {
    RegionIndex first;
    std::size_t count;
  };

  std::optional<RegionIndex> reserve(std::size_t count);
  [[nodiscard]] std::optional<RegionIndex> find_roomy(std::size_t count) const;
  [[nodiscard]] std::optional<RegionIndex> find_first_fit(std::size_t count) const;
  os::Vector<Run>::iterator run_from(RegionIndex first);
  void note(Run run, bool taken);
  [[nodiscard]] bool open_tables(Run run);
  void close_gaps();
  void unmap(RegionIndex first);

  Views& views_;
  const FramePool& pool_;

  /// Whoever takes this after a retirement sees those addresses free. It also keeps the side tables
  /// from being closed over a run that has just had them opened.
  std::mutex unmapping_;
  std::mutex mutex_;      ///< Guards the vectors, and is never held across a system call.
  os::Vector<Run> runs_;  ///< In address order.
  os::Vector<RegionIndex> retired_;
  std::atomic<std::size_t> high_water_;
  const RegionIndex roomy_;  ///< That part is from here to the end of the view.
  os::Vector<std::atomic<std::uint64_t>> roomy_taken_;  ///< A bit for each region.

  // Where the side tables are open. Changed with `unmapping_`.
  RegionIndex open_to_{};        ///< Before the roomy part.
  os::Vector<bool> roomy_open_;  ///< For each region of it.
  std::size_t openings_since_closing_ = 0;
  std::atomic<std::size_t> deaths_since_closing_{0};
};

}  // namespace tessera::runtime
