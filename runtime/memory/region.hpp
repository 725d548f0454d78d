#pragma once

#include <atomic>
#include <cstdint>

#include "numa/topology.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

enum class RegionKind : std::uint8_t {
  free,
  eden,
  survivor,
  large_young,  ///< The first region of a large object. Only reference-free ones are ever young.
  old,
  large_old,
  large_tail,  ///< A later region of a large object.
};

/// All zeros is a free region. Mutators change one only while running, to bring it into use or
/// allocate in it; everything else happens in pauses.
struct Region {
  std::atomic<RegionKind> kind;
  std::uint8_t age;   ///< Every object here has survived at least this many young collections.
  bool holds_kept;    ///< During an evacuation: some object here is pinned, or found no room.
  bool holds_pinned;  ///< Some young object here was pinned when that was last decided.
  std::atomic<numa::Node> node;  ///< Where its memory is, or is on its way to.
  /// Where its objects belong, which is `node` unless it has spilled. For the head of a large
  /// object, the node of the thread that made it.
  std::atomic<numa::Node> owner;
  Frame frame;
  RegionIndex head;  ///< Of the large object that this is a tail of; otherwise its own index.
  std::atomic<std::uint32_t> pins;  ///< How many Pins expose its memory.

  /// Objects fill this many bytes from the start. For a large object, its whole size.
  std::atomic<std::size_t> used;
  std::size_t live;      ///< As of the last time that it was traced.
  std::uint64_t serial;  ///< Orders regions by when they came into use.
  /// Top at mark start: concurrent marking covers this many bytes from the start, and whatever
  /// lies above is live. Zero except from the start of marking until the marks are cleared.
  std::atomic<std::size_t> mark_top;

  [[nodiscard]] bool is_young() const {
    const RegionKind now = kind;
    return now >= RegionKind::eden && now <= RegionKind::large_young;
  }
  [[nodiscard]] bool is_old() const {
    return kind == RegionKind::old || kind == RegionKind::large_old;
  }
  [[nodiscard]] bool is_large() const {
    return kind == RegionKind::large_young || kind == RegionKind::large_old;
  }
  [[nodiscard]] bool is_pinned() const { return pins != 0; }
};

}  // namespace tessera::runtime
