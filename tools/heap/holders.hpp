// Chooses the groups to blame. What retains most is always the root, and then each object on the
// way down to the leak. The one to name is where the memory fans out into many objects: the map,
// and neither the map's owner nor its entries. No byte is blamed on two holders.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/heap/groups.hpp"

namespace tessera::leaks {

struct Contents {
  TypeId type;
  std::int64_t objects;
  std::int64_t more_objects;
};

struct Holder {
  /// For a map's table, the map's.
  TypeId type;
  /// There may be many alike, such as the shards of a map.
  std::int64_t count;
  std::int64_t bytes;
  /// With one snapshot, the same as `bytes`.
  std::int64_t growth;
  /// The type, of those that it holds directly, that accounts for the most growth.
  std::optional<Contents> contents;
  /// One of the contents, or else of the holders.
  Index sample;
};

/// Most growth first.
std::vector<Holder> holders_among(const std::vector<Group>& groups, const Types& types);

}  // namespace tessera::leaks
