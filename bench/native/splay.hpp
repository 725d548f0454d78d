#pragma once

#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/tree.hpp"

namespace tessera::bench::native {

template <class Memory>
class Splay final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Splay(std::uint32_t live) : scratch_(New::template make<Node>()) {
    for (std::uint32_t i = 0; i < 200'000 * live; ++i) insert_new();
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 20; ++i) {
      insert_new();
      remove_near(random());
    }
  }

 private:
  struct Node {
    std::uint32_t key = 0;
    Ptr<Tree<Memory>> payload{};
    Ptr<Node> left{};
    Ptr<Node> right{};
  };

  /// Top-down splay: brings the key, or a neighbour of it, to the root.
  void splay(std::uint32_t key) {
    Node* less = &*scratch_;
    Node* greater = &*scratch_;
    Ptr<Node> at = std::move(root_);
    while (key != at->key) {
      if (key < at->key) {
        if (at->left != nullptr && key < at->left->key) {
          Ptr<Node> child = std::move(at->left);
          at->left = std::move(child->right);
          child->right = std::move(at);
          at = std::move(child);
        }
        if (at->left == nullptr) break;
        greater->left = std::move(at);
        greater = &*greater->left;
        at = std::move(greater->left);
      } else {
        if (at->right != nullptr && key > at->right->key) {
          Ptr<Node> child = std::move(at->right);
          at->right = std::move(child->left);
          child->left = std::move(at);
          at = std::move(child);
        }
        if (at->right == nullptr) break;
        less->right = std::move(at);
        less = &*less->right;
        at = std::move(less->right);
      }
    }
    less->right = std::move(at->left);
    greater->left = std::move(at->right);
    at->left = std::exchange(scratch_->right, nullptr);
    at->right = std::exchange(scratch_->left, nullptr);
    root_ = std::move(at);
  }

  void insert_new() {
    std::uint32_t key = 0;
    do {
      key = random();
      if (root_ != nullptr) splay(key);
    } while (root_ != nullptr && root_->key == key);
    Ptr<Node> node = New::template make<Node>(key, Tree<Memory>::build(3));
    if (root_ != nullptr && key < root_->key) {
      node->left = std::exchange(root_->left, nullptr);
      node->right = std::move(root_);
    } else if (root_ != nullptr) {
      node->right = std::exchange(root_->right, nullptr);
      node->left = std::move(root_);
    }
    root_ = std::move(node);
  }

  void remove_near(std::uint32_t key) {
    splay(key);
    const Ptr<Node> gone = std::move(root_);
    add_to_checksum(std::int64_t{gone->key} + gone->payload->count());
    if (gone->left == nullptr) {
      root_ = std::move(gone->right);
    } else {
      root_ = std::move(gone->left);
      splay(gone->key);
      root_->right = std::move(gone->right);
    }
    Tree<Memory>::drop(&*gone->payload);
    New::drop(gone);
  }

  Ptr<Node> scratch_;
  Ptr<Node> root_{};
};

}  // namespace tessera::bench::native
