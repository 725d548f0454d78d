#pragma once

#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
struct Tree {
  Tree* left;
  Tree* right;

  static Tree* build(int depth) {
    if (depth == 0) return Objects<Memory>::template make<Tree>(nullptr, nullptr);
    Tree* first = build(depth - 1);
    return Objects<Memory>::template make<Tree>(first, build(depth - 1));
  }

  static void drop(Tree* tree) {
    if constexpr (Memory::manual) {
      if (tree->left != nullptr) {
        drop(tree->left);
        drop(tree->right);
      }
      Objects<Memory>::drop(tree);
    }
  }

  [[nodiscard]] int count() const {
    return left == nullptr ? 1 : 1 + left->count() + right->count();
  }
};

}  // namespace tessera::bench::native
