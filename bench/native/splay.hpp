#pragma once

#include "bench/harness/workload.hpp"
#include "bench/native/tree.hpp"

namespace tessera::bench::native {

template <class Memory>
class Splay final : public Workload {
  using New = Objects<Memory>;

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
    Tree<Memory>* payload = nullptr;
    Node* left = nullptr;
    Node* right = nullptr;
  };

  /// Top-down splay: brings the key, or a neighbour of it, to the root.
  void splay(std::uint32_t key) {
    Node* less = scratch_;
    Node* greater = scratch_;
    Node* at = root_;
    while (key != at->key) {
      if (key < at->key) {
        if (at->left != nullptr && key < at->left->key) {
          Node* child = at->left;
          at->left = child->right;
          child->right = at;
          at = child;
        }
        if (at->left == nullptr) break;
        greater->left = at;
        greater = at;
        at = at->left;
      } else {
        if (at->right != nullptr && key > at->right->key) {
          Node* child = at->right;
          at->right = child->left;
          child->left = at;
          at = child;
        }
        if (at->right == nullptr) break;
        less->right = at;
        less = at;
        at = at->right;
      }
    }
    less->right = at->left;
    greater->left = at->right;
    at->left = scratch_->right;
    at->right = scratch_->left;
    scratch_->left = scratch_->right = nullptr;
    root_ = at;
  }

  void insert_new() {
    std::uint32_t key = 0;
    do {
      key = random();
      if (root_ != nullptr) splay(key);
    } while (root_ != nullptr && root_->key == key);
    auto* node = New::template make<Node>(key, Tree<Memory>::build(3));
    if (root_ != nullptr && key < root_->key) {
      node->left = root_->left;
      node->right = root_;
      root_->left = nullptr;
    } else if (root_ != nullptr) {
      node->right = root_->right;
      node->left = root_;
      root_->right = nullptr;
    }
    root_ = node;
  }

  void remove_near(std::uint32_t key) {
    splay(key);
    Node* gone = root_;
    add_to_checksum(std::int64_t{gone->key} + gone->payload->count());
    if (gone->left == nullptr) {
      root_ = gone->right;
    } else {
      root_ = gone->left;
      splay(gone->key);
      root_->right = gone->right;
    }
    Tree<Memory>::drop(gone->payload);
    New::drop(gone);
  }

  Node* scratch_;
  Node* root_ = nullptr;
};

}  // namespace tessera::bench::native
