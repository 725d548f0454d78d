// A small verified heap whose cycle goes only as far as the test lets it.
#pragma once

#include <array>
#include <map>
#include <string>
#include <tessera/tessera.hpp>
#include <vector>

#include "runtime/api/runtime.hpp"
#include "runtime/collectors/regional/regional_collector.hpp"
#include "tests/support/suite.hpp"

namespace tessera::runtime::regional {

/// Big, so that few of them fill a region and the verifier has little to do.
struct Cell {
  Field<Cell> link;
  Field<Cell> other;
  Field<Any> any;
  std::size_t id;
  std::array<std::size_t, 26> unused;
  std::size_t seal;  ///< The complement of `id`.
  static constexpr auto fields = tessera::fields<Cell>(&Cell::link, &Cell::other, &Cell::any);
};

using Cells = Array<Field<Cell>>;
using Bytes = Array<std::byte>;

inline constexpr std::size_t cell_bytes = word_bytes + sizeof(Cell);
inline constexpr std::size_t region_bytes = 64 * kib;
/// Of an array of references that is a large object.
inline constexpr std::size_t large_length = region_bytes / word_bytes;

/// What a table leads to: the ids in it, and those in the fields of each cell. Null is zero.
struct Picture {
  std::vector<std::size_t> table;
  std::map<std::size_t, std::array<std::size_t, 2>> cells;

  bool operator==(const Picture&) const = default;
};

/// Fails the test if a cell is damaged, or is found in two places.
Picture picture_of(Ref<Cells> table);

/// Whether `cell` is the undamaged one that was made with `id`.
inline bool is_cell(Ref<Cell> cell, std::size_t id) {
  return cell && cell->id == id && cell->seal == ~id;
}

std::string name_of(Phase phase);

class Rig {
 public:
  /// `options` override a heap of 32 regions whose eden is as large as it can be.
  /// A cycle that the policies start is held before its first step.
  explicit Rig(std::string_view options = "");

  Ref<Cell> make_cell();
  /// Cells that are joined by `link`, the newest first.
  Ref<Cell> make_chain(std::size_t length);
  /// Fills a dozen old regions with cells, of which only one in `stride` lives on, in `table`. Each
  /// of those has a `link` to another region. No cycle is running afterwards.
  void make_sparse_regions(std::size_t stride);
  /// Leaves them half dead, and swept.
  void make_runs();

  /// Until the next pause, lets allocation take the regions that are kept for copying too.
  void lift_budget() { runtime.allocator.set_budget(space.frames.limit()); }

  /// Starts a cycle, and holds it before the step of `phase`.
  [[nodiscard]] bool start_cycle(Phase phase = Phase::root_regions);
  /// Lets the cycle run on to `phase`. Returns false if it ends first.
  [[nodiscard]] bool run_to(Phase phase);
  void finish_cycle();
  /// Does `steps` short steps of the held cycle's work on this thread.
  void help(std::size_t steps);
  /// Has the dirty cards refined.
  void sweep();
  /// Runs `work` in a pause of its own.
  void stopped(os::FunctionRef<void(Pause&)> work);

  template <class S>
  [[nodiscard]] Offset offset_of(const S& object) const {
    return space.geometry.offset(Address(detail::Raw::word(object)));
  }
  template <class S>
  [[nodiscard]] RegionIndex region_of(const S& object) const {
    return space.geometry.region(offset_of(object));
  }
  template <class S>
  [[nodiscard]] RegionKind kind_of(const S& object) const {
    return space[region_of(object)].kind;
  }
  template <class S>
  [[nodiscard]] bool is_marked(const S& object) const {
    return space.live_map.is_marked(offset_of(object));
  }
  [[nodiscard]] std::vector<RegionIndex> regions_that_are(Tracking tracking) const;
  /// The first entry of `table`, from `from` on, that lies in a tracked region.
  [[nodiscard]] std::size_t find_candidate(std::size_t from = 0) const;
  [[nodiscard]] Statistics statistics() const { return heap.statistics(); }

  Heap heap;
  Runtime& runtime;
  Space& space;
  RememberedSets& sets;
  RegionalCollector& collector;
  Cycle& cycle;
  Mutator m;
  Root<Cells> table;

 private:
  std::size_t last_id_ = 0;
};

std::size_t dirty_cards(const Rig& rig, const CardTable& table);

/// Runs `action`, and returns the events that it led to.
std::vector<Event> events_of(Rig& rig, os::FunctionRef<void()> action);
std::size_t count_named(const std::vector<Event>& events, std::string_view name);

}  // namespace tessera::runtime::regional
