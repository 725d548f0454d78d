#pragma once

#include <array>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/relocation/relocator.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/threads/roots/root_table.hpp"
#include "runtime/trace/marking/mark_packets.hpp"
#include "runtime/trace/references/processor.hpp"

namespace tessera::runtime::concurrent {

/// The marking of both generations. Each has its own snapshot, and heals every stale reference to
/// its generation that it meets.
///
/// A young marking starts from the roots and the swapped cards. An old one has no roots of its own:
/// it starts with a young one, which *seeds* it with every old reference that it finds.
class Marking {
 public:
  Marking(const HeapParts& heap, Relocator& relocator, std::size_t most_threads);

  // In a pause.
  /// Takes the young snapshot, and the old one too if `major`. If it `thaws`, for which the old
  /// generation must be idle, it lets go of the cemented objects that nothing points at.
  void start(bool major, bool thaws, const MovingHeap& moving);
  /// When it has run dry: returns whether weak references give it more to do.
  bool find_more(Generation generation) { return references(generation).advance(); }
  void end(Generation generation);

  /// After `start`, outside the pause: lists the work.
  void post();
  /// For a thread that has not run since `start`.
  void take_locals(MutatorThread& thread);

  /// Takes references, which may be stale, that a barrier has saved.
  void keep_alive(std::span<Word> values);

  /// Marks while `go_on()`, and there is work to be had.
  void work(Generation generation, CopyBuffers& buffers, GoOn go_on);
  [[nodiscard]] bool has_work(Generation generation) const;
  /// A marking is complete when this holds and no thread has an unreported reference.
  [[nodiscard]] bool has_run_dry(Generation generation) const;
  [[nodiscard]] bool is_active(Generation generation) const { return active_[index(generation)]; }

  // After `end`.
  /// The regions that the snapshot covered.
  [[nodiscard]] std::span<const RegionIndex> regions(Generation generation) const {
    return regions_[index(generation)];
  }
  MarkPackets::Count take_count(Generation generation, RegionIndex region) {
    return packets(generation).take_count(region);
  }

 private:
  class Finder;
  struct CardRange {
    RegionIndex head;
    Interval left;
    bool is_large;
  };
  /// Of chunks. An empty one stands for the embedded roots.
  struct RootRange {
    std::size_t first;
    std::size_t end;
  };

  MarkPackets& packets(Generation generation) {
    return generation == Generation::young ? young_ : old_;
  }
  [[nodiscard]] BelowMarkTop snapshot(Generation generation) const { return {space_, generation}; }
  [[nodiscard]] numa::Node node_of(const RootChunk& chunk) const {
    return space_.topology.node_of(chunk.cpu.load(std::memory_order_relaxed));
  }
  [[nodiscard]] ReferenceProcessor& references(Generation generation) const;
  [[nodiscard]] RootChunk& root_chunk(std::size_t number) const;
  void process_references(Generation generation, CopyBuffers& buffers, GoOn go_on);
  void scan_roots(RootRange range, CopyBuffers& buffers);
  void scan_cards(CardRange range, CopyBuffers& buffers, GoOn go_on);

  const HeapParts heap_;
  Space& space_;
  Relocator& relocator_;
  MarkPackets young_;
  MarkPackets old_;
  SharedWork<RootRange> roots_;
  SharedWork<CardRange> cards_;

  // These change only in pauses.
  std::array<bool, 2> active_{};
  bool seeds_old_ = false;
  bool scans_all_cards_ = false;
  std::array<os::Vector<RegionIndex>, 2> regions_;
  os::Vector<CardRange> old_at_start_;
  ChunkTable<RootChunk>::List young_roots_;
  std::size_t root_chunks_ = 0;  ///< Those, or all of them if it seeds the old marking.
};

}  // namespace tessera::runtime::concurrent
