#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "os/function_ref.hpp"
#include "runtime/memory/frame_pool.hpp"

namespace tessera::runtime {

/// The free room between the pinned objects of one generation's regions. Each hole is one filler.
/// Young ones serve as eden, and old ones, which are whole cards, take the objects that are copied.
class Holes {
 public:
  /// A smaller gap is not worth a trip to the allocator's slow path.
  static constexpr std::size_t least_bytes = 256;

  Holes(const Geometry& geometry, FramePool& frames, const numa::Topology& topology)
      : geometry_(geometry), frames_(frames), topology_(topology), nodes_(topology) {}

  void add(Interval hole);
  /// Takes between `least` and `wanted` bytes from the end of the largest hole, which it has `fill`
  /// make a shorter filler.
  std::optional<Interval> take(numa::Node node, numa::Reach reach, std::size_t least,
                               std::size_t wanted, os::FunctionRef<void(Interval)> fill);
  /// Sets room aside for the buffers of threads that seldom allocate, in place of any that is left.
  /// Such a thread may pin its few objects for long, so they had best be in few regions.
  void share(numa::Node node, Interval room);
  /// Takes from the end of that room, as `take` does.
  std::optional<Interval> take_shared(numa::Node node, std::size_t bytes,
                                      os::FunctionRef<void(Interval)> fill);
  /// What they add up to, less those whose memory has been given back.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// An upper bound on what `give_back` would gain.
  [[nodiscard]] std::size_t fresh_bytes() const { return fresh_bytes_; }
  /// The size of the hole that `take` is likely to use, or zero.
  [[nodiscard]] std::size_t largest(numa::Node node);
  /// For a running thread: gives back the memory of the largest hole that has it all, if that is
  /// at least `least` bytes long. Returns whether there was one.
  bool give_back_largest(std::size_t least);

  // In a pause.
  /// Leaves them as dead space, which the next trace of their regions finds again.
  void clear();
  /// Gives their memory back, for other frames to use.
  void give_back();
  /// In ascending order.
  [[nodiscard]] os::Vector<Interval> list() const;

 private:
  /// Heaps, with the largest hole first.
  struct Lists {
    os::Vector<Interval> solid;
    os::Vector<Interval> hollow;  ///< In frames that have given memory back.
    Interval shared{};
  };

  [[nodiscard]] Frame frame_of(Interval hole) const {
    return static_cast<Frame>(geometry_.region(hole.begin));
  }
  void push(Interval hole);
  Interval pop(os::Vector<Interval>& list, bool is_solid);
  void punch(Interval hole);

  const Geometry geometry_;
  FramePool& frames_;
  const numa::Topology& topology_;
  std::mutex mutex_;
  numa::PerNode<Lists> nodes_;
  std::atomic<std::size_t> count_{0};
  std::atomic<std::size_t> bytes_{0};
  std::atomic<std::size_t> fresh_bytes_{0};
};

}  // namespace tessera::runtime
