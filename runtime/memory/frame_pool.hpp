#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "numa/topology.hpp"
#include "os/clock.hpp"
#include "os/hole_puncher.hpp"
#include "runtime/memory/side_table.hpp"
#include "runtime/memory/views.hpp"

namespace tessera::runtime {

/// Which frames are free, which are committed, and on which node. Its lock is never held across a
/// system call, and its holder never waits for a safepoint.
class FramePool {
 public:
  /// With `delays_reuse`, a frame that is freed is not taken again for a long time.
  FramePool(Views& views, const numa::Topology& topology, bool delays_reuse = false);

  /// Has `table` committed and given back along with the frames. Only before the first commit.
  void shadow_with(const SideMemory& table) { tables_.push_back(&table); }
  [[nodiscard]] std::span<const SideMemory* const> tables() const { return tables_; }
  /// Opens their shares of `heap`. Returns false if the kernel refuses.
  [[nodiscard]] bool open_tables(Interval heap) const;

  using Reach = numa::Reach;

  /// A committed frame, if possible one that `colour` has page tables for. Makes no system call.
  /// For a node that is full, the nearest that is not counts as its own.
  std::optional<Frame> take(numa::Node node, Colour colour, Reach reach);

  enum class Source : bool { committed, any };

  /// `count` frames in ascending order, or none. They may still need `commit`.
  os::Vector<Frame> claim(std::size_t count, numa::Node node, Colour colour, Source source) {
    return claim(count, {&node, 1}, colour, source);
  }
  /// The same, from each of `nodes` in turn. Unless there are very many, they keep that order.
  os::Vector<Frame> claim(std::size_t count, std::span<const numa::Node> nodes, Colour colour,
                          Source source);

  /// Commits a claimed frame unless it is committed already. Returns false if the kernel cannot.
  [[nodiscard]] bool commit(Frame frame, Colour colour);

  void release(Frame frame, os::Instant now);

  /// Gives back the memory of a frame in use from `kept_bytes` on, and raises the limit by as much.
  void trim(Frame frame, std::size_t kept_bytes);
  /// Counts the frame as whole again if it is now used beyond where it was trimmed.
  void note_use(Frame frame, std::size_t bytes);
  /// How many bytes of the frame count as memory.
  [[nodiscard]] std::size_t kept_bytes(Frame frame) const {
    return views_.geometry().region_bytes() - frames_[index(frame)].trimmed_bytes;
  }
  /// Gives back the memory of some pages in the middle of a frame, and raises the limit by as much.
  void hollow_out(Frame frame, Interval pages);
  /// Counts those pages as memory again, before any is used.
  void fill_in(Frame frame) {
    if (is_hollow(frame)) trimmed_bytes_ -= std::exchange(frames_[index(frame)].hollow_bytes, 0);
  }
  [[nodiscard]] bool is_hollow(Frame frame) const {
    return frames_[index(frame)].hollow_bytes != 0;
  }
  [[nodiscard]] std::size_t trimmed_bytes() const { return trimmed_bytes_; }

  /// Commits one more free frame on `node`. Returns false if there is none, or no memory for it.
  bool grow(numa::Node node);

  /// Gets one more frame ready for `take` with its own node's reach: by growing, or when every
  /// frame is committed by `rebalance`. Returns false if it cannot. Of many threads that call it at
  /// once, most only wait for the others' frames.
  bool provide(numa::Node node);

  // A heap may *start small*: the first frame that is provided takes memory only where it is
  // touched, since zeroing a huge page takes longer than many programs run. It counts as committed.
  /// Only before the first commit, and on one node.
  void allow_small_start() { may_start_small_ = true; }
  [[nodiscard]] bool is_small() const { return is_small_; }
  /// Commits that frame in full, as a huge page if it can. Committing any other frame does so too.
  void grow_up();

  /// Gives a free frame back from the node that has the most, if that is over `spare` more than
  /// `node` has, and commits it on `node`.
  bool rebalance(numa::Node node, std::size_t spare);

  /// How many free frames should be ready, for their reuse to be delayed.
  [[nodiscard]] std::size_t quarantine() const;
  /// Before a pause: gets `count` frames ready, shared out as the nodes have lately taken them.
  void prepare(std::size_t count);

  /// Whether the kernel has lately had no memory to give on `node`.
  [[nodiscard]] bool is_full(numa::Node node) const {
    return topology_.is_spread() && os::Clock::now() < nodes_[node].full_until.load();
  }

  /// Counts a frame that is in use as `node`'s from now on. `move` then makes that true, beside the
  /// program, and returns whether it has.
  void reassign(Frame frame, numa::Node node);
  bool move(Frame frame, numa::Node node);
  /// After a move that failed, counts the frame as its real node's again, and returns that once.
  std::optional<numa::Node> undo_failed_move(Frame frame);

  /// Gives back some free frames: those unused since `cutoff` while more than `floor` are
  /// committed, or any while more than `ceiling` are. Returns whether there were any. One that the
  /// kernel keeps stays committed.
  bool shrink(os::HolePuncher& puncher, os::Instant cutoff, std::size_t floor, std::size_t ceiling);

  /// When the longest-unused committed frame was freed.
  [[nodiscard]] std::optional<os::Instant> free_since() const;

  // For the frame's holder.
  [[nodiscard]] numa::Node node_of(Frame frame) const { return frames_[index(frame)].node; }
  [[nodiscard]] numa::Node wanted_on(Frame frame) const { return frames_[index(frame)].wanted; }
  [[nodiscard]] bool is_committed(Frame frame) const { return backing_of(frame) != Backing::none; }
  [[nodiscard]] bool is_huge(Frame frame) const { return backing_of(frame) == Backing::huge_pages; }

  /// The most frames that may be in use.
  [[nodiscard]] std::size_t limit() const {
    const Geometry& geometry = views_.geometry();
    return std::min(geometry.frames,
                    geometry.paid_frames + (trimmed_bytes_ >> geometry.region_shift));
  }
  [[nodiscard]] std::size_t used() const { return used_; }
  [[nodiscard]] std::size_t unused() const {
    const std::size_t most = limit();
    return most - std::min(most, used());
  }
  [[nodiscard]] std::size_t committed() const { return committed_; }
  [[nodiscard]] std::size_t huge() const { return huge_; }
  [[nodiscard]] std::size_t ready(numa::Node node) const { return nodes_[node].ready; }
  [[nodiscard]] std::size_t ready() const;

  /// No frame at or after this one has ever been handed out.
  [[nodiscard]] std::size_t high_water() const { return high_water_; }

 private:
  struct FrameState {
    os::Instant freed;
    numa::Node node{};
    numa::Node wanted{};                    ///< By whoever took it last.
    std::optional<numa::Node> stuck_on{};   ///< After a move that failed. Guarded by the lock.
    std::optional<numa::Node> moving_to{};  ///< Until it is committed anew. Guarded by the lock.
    bool is_misplaced = false;  ///< Claimed from another node, and to be committed anew.
    mutable Backing backing = Backing::none;  ///< Accessed atomically, because of `grow_up`.
    std::uint32_t trimmed_bytes = 0;
    std::uint32_t hollow_bytes = 0;
  };

  /// Free committed frames, oldest first, apart by the generation whose view last served them.
  struct FreeLists {
    std::array<os::Deque<Frame>, 2> by_view;
    std::atomic<std::size_t> ready{0};
    std::size_t lately_taken = 0;
    std::size_t providers = 0;
    std::atomic<os::Instant> full_until{};
  };

  [[nodiscard]] std::size_t committable() const;
  std::optional<Frame> pop_committed(numa::Node node, Colour colour);
  std::optional<Frame> pop_nearest(numa::Node node, Colour colour);
  std::optional<Frame> pop_uncommitted(numa::Node node);
  void push(Frame frame, os::Instant now);
  void end_transit(std::span<const Frame> frames);
  bool open_tables_to(Frame frame);
  [[nodiscard]] Backing backing_of(Frame frame) const {
    return std::atomic_ref(frames_[index(frame)].backing).load(std::memory_order_relaxed);
  }
  void set_backing(Frame frame, Backing backing);
  void note_backed(Frame frame, Backing backing, numa::Node node);
  bool start_small();
  void stop_being_small(Frame frame);
  bool give_back(Frame frame);
  void note_punched(Frame frame);
  void note_full(numa::Node node);
  [[nodiscard]] numa::Node nearest_with_room(numa::Node node) const;

  Views& views_;
  const numa::Topology& topology_;
  const bool delays_reuse_;
  os::Vector<const SideMemory*> tables_;
  std::atomic<Offset> tables_open_to_{};
  os::ZeroedVector<FrameState> frames_;

  mutable std::mutex mutex_;
  numa::PerNode<FreeLists> nodes_;
  /// Those below `high_water_`. A min-heap, so that committed frames stay in few mappings.
  os::Vector<Frame> uncommitted_;
  std::size_t in_transit_ = 0;  ///< Free, but being committed or given back.
  std::condition_variable transit_ended_;

  std::atomic<bool> may_start_small_{false};
  std::atomic<bool> is_small_{false};
  std::mutex growing_up_;

  std::atomic<std::size_t> used_{0};
  std::atomic<std::size_t> committed_{0};
  std::atomic<std::size_t> huge_{0};
  std::atomic<std::size_t> trimmed_bytes_{0};
  std::atomic<std::size_t> high_water_{0};
};

}  // namespace tessera::runtime
