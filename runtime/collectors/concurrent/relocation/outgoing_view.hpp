#pragma once

#include <algorithm>
#include <span>

#include "runtime/collectors/concurrent/relocation/relocator.hpp"

namespace tessera::runtime {

/// The regions that a relocation leaves where they are, in the view that its flip will end the use
/// of. The program then maps them through the new view at once, and until a worker had dropped the
/// old page tables the kernel would count them twice. Small pages cost too much to map again.
class OutgoingView {
 public:
  OutgoingView(const Space& space, Generation generation, std::span<const Move> moves) {
    if (barriers::single_view || space.is_guarded() ||
        std::ranges::none_of(moves, &Move::has_objects))
      return;
    // Small regions may have come into use since marking began, and only their kinds can be read.
    os::Vector<bool> is_emptied(space.frames.high_water());
    os::Vector<RegionIndex> staying;
    for (const Move& move : moves) {
      if (!space[move.region].is_large()) {
        is_emptied[index(move.region)] = move.kind == Move::Kind::emptied;
      } else if (move.kind != Move::Kind::emptied) {
        for (std::size_t part = 0; part < space.span_of(move.region); ++part) {
          if (space.frames.is_huge(space[move.region + part].frame))
            staying.push_back(move.region + part);
        }
      }
    }
    for (std::size_t at = 0; at < is_emptied.size(); ++at) {
      const RegionKind kind = space[static_cast<RegionIndex>(at)].kind;
      const bool is_own = generation == Generation::old
                              ? kind == RegionKind::old
                              : kind == RegionKind::eden || kind == RegionKind::survivor;
      if (is_own && !is_emptied[at] && space.frames.is_huge(static_cast<Frame>(at)))
        staying.push_back(static_cast<RegionIndex>(at));
    }
    std::ranges::sort(staying);
    const Geometry& geometry = space.geometry;
    for (const RegionIndex region : staying) {
      const Word begin =
          geometry.address(geometry.start(region), space.colours.of(generation)).raw();
      if (runs_.empty() || runs_.back().begin + runs_.back().bytes != begin ||
          runs_.back().bytes >= longest_run)
        runs_.push_back({begin, 0});
      runs_.back().bytes += geometry.region_bytes();
    }
  }

  /// Drops their page tables for about `limit` at most. Safe at any time.
  void unmap(os::Duration limit) const {
    const os::Instant start = os::Clock::now();
    for (const os::Range run : runs_) {
      if (os::Clock::now() - start >= limit) return;
      os::advise(run, os::Advice::drop_pages);
    }
  }

 private:
  static constexpr std::size_t longest_run = 256 * mib;  ///< It takes some 50 µs to drop.

  os::Vector<os::Range> runs_;
};

}  // namespace tessera::runtime
