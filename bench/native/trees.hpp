#pragma once

#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/tree.hpp"

namespace tessera::bench::native {

template <class Memory>
class Trees final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;
  using Node = Tree<Memory>;

 public:
  explicit Trees(std::uint32_t live) : kept_(New::template make_array<Node>(1024 * live)) {
    for (Ptr<Node>& tree : *kept_) tree = Node::build(10);
  }

  void step(int index) override {
    Ptr<Node> tree = Node::build(10);
    add_to_checksum(tree->count());
    if (index % 16 == 0) {
      const std::uint32_t slot = random() % kept_->size;
      add_to_checksum((*kept_)[slot]->count() + slot);
      std::swap((*kept_)[slot], tree);
    }
    Node::drop(&*tree);
  }

 private:
  Ptr<Array<Ptr<Node>>> kept_;
};

}  // namespace tessera::bench::native
