// The links of an AVL tree of managed nodes. Nothing here allocates or moves objects.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "tessera/field.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

/// A Node has the members `children_`, `parent_` and `height_`, which is 1 for a leaf. The heights
/// of its children differ by at most one. A side is false for the left and true for the right.
template <class Node>
class Tree {
  Field<Node> root_;

 public:
  static constexpr auto fields = tessera::fields<Tree>(&Tree::root_);

  [[nodiscard]] Ref<Node> root() const noexcept { return root_; }
  void clear() noexcept { root_ = nullptr; }

  static Ref<Node> farthest(Ref<Node> node, bool side) noexcept {
    while (node && node->children_[side]) node = node->children_[side];
    return node;
  }

  /// The next node in order towards `side`, or null.
  static Ref<Node> neighbour(Ref<Node> node, bool side) noexcept {
    if (node->children_[side]) return farthest(node->children_[side], !side);
    while (node->parent_ && node->parent_->children_[side] == node) node = node->parent_;
    return node->parent_;
  }

  /// Adds a leaf in a place that is empty. `parent` is null for the first node.
  void insert(Ref<Node> node, Ref<Node> parent, bool side) noexcept {
    node->parent_ = parent;
    (parent ? parent->children_[side] : root_) = node;
    rebalance_from(parent);
  }

  /// Other nodes keep their identities, so references to them stay good.
  void erase(Ref<Node> node) noexcept {
    const Ref<Node> left = node->children_[0];
    const Ref<Node> right = node->children_[1];
    Ref<Node> lowest = node->parent_;
    if (left && right) {
      const Ref<Node> heir = farthest(right, false);
      lowest = heir;
      if (heir != right) {
        lowest = heir->parent_;
        adopt(lowest, false, heir->children_[1]);
        adopt(heir, true, right);
      }
      adopt(heir, false, left);
      heir->height_ = node->height_;
      replace(node, heir);
    } else {
      replace(node, left ? left : right);
    }
    // A stale pointer to this node must not keep the others alive.
    node->parent_ = node->children_[0] = node->children_[1] = nullptr;
    rebalance_from(lowest);
  }

 private:
  static int height(Ref<Node> node) noexcept { return node ? node->height_ : 0; }

  static void measure(Ref<Node> node) noexcept {
    node->height_ = static_cast<std::uint8_t>(
        1 + std::max(height(node->children_[0]), height(node->children_[1])));
  }

  static void adopt(Ref<Node> parent, bool side, Ref<Node> child) noexcept {
    parent->children_[side] = child;
    if (child) child->parent_ = parent;
  }

  /// Puts `heir`, which may be null, where `node` hangs.
  void replace(Ref<Node> node, Ref<Node> heir) noexcept {
    if (const Ref<Node> parent = node->parent_)
      return adopt(parent, parent->children_[1] == node, heir);
    root_ = heir;
    if (heir) heir->parent_ = nullptr;
  }

  /// Lifts the child on `side` into the place of `node`, and returns it.
  Ref<Node> lift(Ref<Node> node, bool side) noexcept {
    Ref<Node> child = node->children_[side];
    replace(node, child);
    adopt(node, side, child->children_[!side]);
    adopt(child, !side, node);
    measure(node);
    measure(child);
    return child;
  }

  void rebalance_from(Ref<Node> node) noexcept {
    for (; node; node = node->parent_) {
      const int before = node->height_;
      const int lean = height(node->children_[1]) - height(node->children_[0]);
      if (lean < -1 || lean > 1) {
        const bool side = lean > 0;
        const Ref<Node> child = node->children_[side];
        if (height(child->children_[!side]) > height(child->children_[side])) lift(child, !side);
        node = lift(node, side);
      } else {
        measure(node);
      }
      if (node->height_ == before) return;
    }
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
