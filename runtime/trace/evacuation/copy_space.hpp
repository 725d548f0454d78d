#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/memory/space.hpp"

namespace tessera::runtime {

/// The survivor or old regions that objects are being copied into, cut into pieces for threads.
/// A piece is a whole number of cards, so no card is both being scanned and being copied into.
class CopySpace {
 public:
  /// A pause cannot wait for a frame to be committed.
  enum class Frames : bool { committed, any };

  /// Hands out about `most_bytes` at most. If there is a `ration`, pieces are as small as can be,
  /// each takes one from it, and there are none once it has run out.
  CopySpace(Space& space, RegionKind kind, std::size_t most_bytes, Frames frames,
            std::atomic<std::ptrdiff_t>* ration = nullptr);

  /// Takes between `least` and `wanted` bytes, on `node` if it has room.
  std::optional<Interval> take(numa::Node node, std::size_t least, std::size_t wanted);
  /// Returns the unused end of a piece, or failing that makes it a filler.
  void give_back(numa::Node node, Interval rest);

  /// Goes on in what is left of `region`, whose objects end on a card.
  void adopt(numa::Node node, RegionIndex region);
  void fill(Interval dead) const;

  [[nodiscard]] Colour colour() const { return space_.writable(space_.colour_of(kind_)); }
  [[nodiscard]] bool is_exhausted() const { return exhausted_.load(std::memory_order_relaxed); }

  /// After the evacuation: leaves the last old regions open for the next one.
  void close();

 private:
  struct alignas(os::cache_line_bytes) Current {
    std::mutex mutex;
    std::optional<RegionIndex> region;
  };

  std::optional<Interval> take_hole(numa::Node node, std::size_t least, std::size_t wanted);
  /// Goes on in a new region, if there is one within `reach`, when the node's is too full.
  std::optional<Interval> cut(numa::Node node, std::size_t least, std::size_t wanted,
                              numa::Reach reach);

  Space& space_;
  RegionKind kind_;
  Frames frames_;
  std::atomic<std::ptrdiff_t>* ration_;
  std::atomic<std::ptrdiff_t> bytes_left_;
  std::atomic<bool> exhausted_{false};  ///< Only a hint, to keep workers away from the locks.
  numa::PerNode<Current> current_;
};

}  // namespace tessera::runtime
