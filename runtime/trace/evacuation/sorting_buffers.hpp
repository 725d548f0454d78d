#pragma once

#include "runtime/trace/evacuation/copy_buffer.hpp"
#include "runtime/trace/evacuation/free_runs.hpp"

namespace tessera::runtime {

/// Where one thread puts the objects that become old. Small objects of one size go together, as
/// they would with malloc, so that a search through them misses the cache less. Each of the others
/// goes into the shortest free run that is sure to hold it. Fresh pieces come last.
class SortingBuffers {
 public:
  /// For a worker in a pause.
  SortingBuffers(const Space& space, FreeRuns& runs, CopySpace& fresh, numa::Node node)
      : space_(space), runs_(runs), cache_(runs), fresh_(&fresh), node_(node) {}
  /// For a thread that takes only runs, and that marks what is added to `filled` by itself.
  SortingBuffers(const Space& space, FreeRuns& runs, os::Vector<Interval>& filled)
      : space_(space), runs_(runs), cache_(runs), filled_(&filled) {}
  ~SortingBuffers();

  /// It may be too short.
  [[gnu::always_inline]] CopyRoom& lane_for(std::size_t bytes) {
    return lanes_[std::min(bytes / word_bytes, fitted)];
  }
  /// Null if there is none.
  [[gnu::always_inline]] CopyRoom* room_for(std::size_t bytes) {
    CopyRoom& lane = lane_for(bytes);
    return lane.holds(bytes) ? &lane : refill(bytes);
  }

 private:
  /// The lanes up to `last_small_kind` are for that size.
  static constexpr std::size_t fitted = last_small_kind + 1, overflow = fitted + 1;

  struct Lane : CopyRoom {
    Offset begin;
    std::size_t next_piece_bytes = 2 * kib;  ///< Doubles, so a size that is rare holds little.
  };

  CopyRoom* refill(std::size_t bytes);
  CopyRoom* move_on(std::size_t lane, std::optional<Interval> room);
  std::optional<Interval> take_piece(Lane& lane, std::size_t bytes);
  void retire(std::size_t lane);

  std::array<Lane, overflow + 1> lanes_{};
  const Space& space_;
  FreeRuns& runs_;
  FreeRuns::Cache cache_;
  CopySpace* fresh_ = nullptr;
  numa::Node node_{};
  os::Vector<Interval>* filled_ = nullptr;
};

}  // namespace tessera::runtime
