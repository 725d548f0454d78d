#pragma once

#include "runtime/api/snapshot/names.hpp"
#include "runtime/api/snapshot/spool.hpp"
#include "runtime/trace/walk/heap_walk.hpp"

namespace tessera::runtime::snapshot {

/// The objects and references that a walk has found, in a form that is quick to write, so that the
/// collector need not wait for the JSON.
class Recording {
 public:
  struct Node {
    NodeType type = NodeType::object;
    std::size_t name = 0;  ///< Of its type.
    std::size_t bytes = 0;
    std::size_t edges = 0;
    std::string text;  ///< How a string begins.
  };
  struct Edge {
    EdgeType type;
    std::size_t name_or_index;
    Place to;
  };

  /// Its temporary file is in the folder of `path`.
  explicit Recording(const std::string& path) : spool_(path) {}

  /// While the heap is frozen. It never calls the host's allocator.
  void record(const HeapWalk& walk);

  // For a heap that has no HeapWalk. Objects go in the order of their places.
  /// A String's text must follow.
  void begin_node(NodeType type, std::size_t name, std::size_t bytes) {
    spool_.put(name * types + static_cast<std::uint64_t>(type));
    spool_.put(bytes);
  }
  void put_edge(EdgeType type, std::size_t name_or_index, Place to) {
    spool_.put(name_or_index * types + static_cast<std::uint64_t>(type));
    spool_.put(index(to));
    ++edges_;
  }
  void end_node() {
    spool_.put(0);
    ++nodes_;
  }
  void end_nodes() { spool_.end_writing(); }

  /// For each object in order, calls `on_edge(const Edge&)` for its references, and then
  /// `on_node(const Node&)`.
  template <class OnEdge, class OnNode>
  void replay(OnEdge&& on_edge, OnNode&& on_node) {
    spool_.rewind();
    Node node;
    for (std::size_t i = 0; i < nodes_; ++i) {
      const std::uint64_t named = spool_.get();
      node.type = static_cast<NodeType>(named % types);
      node.name = named / types;
      node.bytes = spool_.get();
      if (node.type == NodeType::string) spool_.get_text(node.text);
      node.edges = 0;
      for (std::uint64_t label = spool_.get(); label != 0; label = spool_.get(), ++node.edges)
        on_edge(Edge{static_cast<EdgeType>(label % types), label / types, Place{spool_.get()}});
      on_node(node);
    }
  }

  [[nodiscard]] std::size_t nodes() const { return nodes_; }
  [[nodiscard]] std::size_t edges() const { return edges_; }

  Names names;

 private:
  /// More than any recorded node's or edge's type, which shares a number with its name.
  static constexpr std::uint64_t types = 8;

  void put_slots(const HeapWalk& walk, const Object& object, Place place, const TypeNames& type);
  void put_link(const HeapWalk::Link& link);

  Spool spool_;
  std::size_t nodes_ = 0;
  std::size_t edges_ = 0;
};

}  // namespace tessera::runtime::snapshot
