// The C API's view of where memory is.
#include <vector>

#include "runtime/api/c/boundary.hpp"

namespace tessera::c {
namespace {

// Each of these owns what its base points to.

struct NumaCopy : tessera_numa_statistics {
  explicit NumaCopy(const NumaStatistics& from) : tessera_numa_statistics{}, own_nodes(from.nodes) {
    for (const auto& row : from.copied_bytes)
      own_bytes.insert(own_bytes.end(), row.begin(), row.end());
    nodes = own_nodes.data();
    node_count = own_nodes.size();
    copied_bytes = own_bytes.data();
    scanned_objects = from.scanned_objects;
    remote_objects = from.remote_objects;
    spilled_bytes = from.spilled_bytes;
    migrated_bytes = from.migrated_bytes;
  }

  std::vector<int> own_nodes;
  std::vector<std::uint64_t> own_bytes;
};

struct PlacementCopy : tessera_placement {
  explicit PlacementCopy(const Placement& from) : tessera_placement{} {
    for (const Placement::Share& share : from.shares)
      own_shares.push_back({share.owner, share.node, share.bytes});
    shares = own_shares.data();
    share_count = own_shares.size();
    local_fraction = from.local_fraction().value_or(-1);
  }

  std::vector<tessera_share> own_shares;
};

}  // namespace
}  // namespace tessera::c

using namespace tessera;

const tessera_numa_statistics* tessera_numa_statistics_new(const tessera_heap* heap) {
  return c::in_library([&] { return new c::NumaCopy(c::heap(heap).numa_statistics()); });
}

void tessera_numa_statistics_free(const tessera_numa_statistics* statistics) {
  c::destroy<c::NumaCopy>(statistics);
}

const tessera_placement* tessera_placement_new(tessera_mutator* m) {
  return c::in_library([&] { return new c::PlacementCopy(abi::placement(c::block(m))); });
}

void tessera_placement_free(const tessera_placement* placement) {
  c::destroy<c::PlacementCopy>(placement);
}

tessera_status tessera_place_large_on(tessera_mutator* m, int node) {
  return c::in_library([&] {
    abi::place_large_on(c::block(m),
                        node == TESSERA_INTERLEAVED ? std::nullopt : std::optional(node));
  });
}
