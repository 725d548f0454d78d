#pragma once

#include <utility>

#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
struct Tree {
  using Ptr = Owner<Memory, Tree>;

  Ptr left;
  Ptr right;

  static Ptr build(int depth) {
    if (depth == 0) return Objects<Memory>::template make<Tree>(nullptr, nullptr);
    Ptr first = build(depth - 1);
    return Objects<Memory>::template make<Tree>(std::move(first), build(depth - 1));
  }

  static void drop(Tree* tree) {
    if constexpr (manual<Memory>) {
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
