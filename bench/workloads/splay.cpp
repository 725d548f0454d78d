#include "bench/workloads/tree.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

struct Node {
  std::uint32_t key;
  Field<Tree> payload;
  Field<Node> left;
  Field<Node> right;
  static constexpr auto fields = tessera::fields<Node>(&Node::payload, &Node::left, &Node::right);
};

/// Both barriers, and marking under mutation: a splay tree that rotates on every access.
class Splay final : public HeapWorkload {
 public:
  explicit Splay(const Setting& setting) : HeapWorkload(setting.heap), scratch_(m.make<Node>()) {
    for (std::uint32_t i = 0; i < 200'000 * setting.live; ++i) insert_new();
  }

  void step(int /*index*/) override {
    m.poll();
    for (int i = 0; i < 20; ++i) {
      insert_new();
      remove_near(random());
    }
  }

 private:
  /// Top-down splay: brings the key, or a neighbour of it, to the root.
  void splay(std::uint32_t key) {
    const Ref<Node> scratch = scratch_;
    Ref<Node> less = scratch;
    Ref<Node> greater = scratch;
    Ref<Node> at = root_;
    while (key != at->key) {
      if (key < at->key) {
        Ref<Node> child = at->left;
        if (child && key < child->key) {
          at->left = child->right;
          child->right = at;
          at = child;
          child = at->left;
        }
        if (!child) break;
        greater->left = at;
        greater = at;
        at = child;
      } else {
        Ref<Node> child = at->right;
        if (child && key > child->key) {
          at->right = child->left;
          child->left = at;
          at = child;
          child = at->right;
        }
        if (!child) break;
        less->right = at;
        less = at;
        at = child;
      }
    }
    less->right = at->left;
    greater->left = at->right;
    at->left = scratch->right;
    at->right = scratch->left;
    scratch->left = nullptr;
    scratch->right = nullptr;
    root_ = at;
  }

  void insert_new() {
    std::uint32_t key = 0;
    do {
      key = random();
      if (root_) splay(key);
    } while (root_ && root_->key == key);
    const Ref<Node> node = m.make<Node>(key, Tree::build(m, 3));
    const Ref<Node> root = root_;
    if (root && key < root->key) {
      node->left = root->left;
      node->right = root;
      root->left = nullptr;
    } else if (root) {
      node->right = root->right;
      node->left = root;
      root->right = nullptr;
    }
    root_ = node;
  }

  void remove_near(std::uint32_t key) {
    splay(key);
    const Ref<Node> gone = root_;
    add_to_checksum(std::int64_t{gone->key} + gone->payload->count());
    if (!gone->left) {
      root_ = gone->right;
      return;
    }
    root_ = gone->left;
    splay(gone->key);
    root_->right = gone->right;
  }

  Ref<Node> scratch_;
  Ref<Node> root_;
};

}  // namespace

void run_splay(Copy& copy, const Setting& setting) { run_workload<Splay>(copy, setting); }

}  // namespace tessera::bench
