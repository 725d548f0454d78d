// What the tests' snapshots have in common.
#pragma once

#include <cstdint>
#include <string>

namespace tessera::test {

enum class NodeType { object, synthetic, string };
enum class EdgeType { property, element, weak, shortcut };

/// An edge gives its target as the object's number times this.
inline constexpr std::uint64_t node_width = 5;

/// Up to the first number of the first node. Types are not in V8's order, which no reader may
/// assume.
inline std::string snapshot_header(std::uint64_t nodes, std::uint64_t edges) {
  return R"({"snapshot":{"meta":{"node_fields":["type","name","id","self_size","edge_count"],)"
         R"("node_types":[["object","synthetic","string"],"string","number","number","number"],)"
         R"("edge_fields":["type","name_or_index","to_node"],)"
         R"("edge_types":[["property","element","weak","shortcut"],"string_or_number","node"]},)"
         R"("node_count":)" +
         std::to_string(nodes) + R"(,"edge_count":)" + std::to_string(edges) + "},\n\"nodes\":[";
}

}  // namespace tessera::test
