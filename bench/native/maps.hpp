#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/sharing.hpp"

namespace tessera::bench::native {

template <class Memory>
class Maps final : public Workload {
  using New = Objects<Memory>;
  using Shared = Sharing<Memory>;
  using Header = typename Shared::Header;

 public:
  explicit Maps(std::uint32_t live) : keys_(400'000 * live) {
    for (std::uint32_t key = 0; key < keys_; key += 2) map_ = put(map_, 0, make_leaf(hash(key)));
    versions_.fill(map_);
  }

  void step(int index) override {
    for (int i = 0; i < 8; ++i) {
      map_ = put(map_, 0, make_leaf(any_hash()));
      map_ = remove(map_, 0, any_hash());
      look_up(map_);
      look_up(versions_[random_below(versions_.size())]);
    }
    if (index % 256 == 0) versions_[random_below(versions_.size())] = map_;
  }

 private:
  struct Trie;
  using Node = typename Shared::template Ptr<Trie>;
  using Children = Array<Node>;
  /// Nodes are shared, and each owns its value or its array.
  struct Trie : Header {
    std::uint32_t bits;
    Owner<Memory, Bytes> value;
    Owner<Memory, Children> children;

    static void drop(Trie* node) {
      node->value ? New::drop(node->value) : New::drop(node->children);
      New::drop(node);
    }

    [[nodiscard]] std::uint32_t index(std::uint32_t bit) const {
      return static_cast<std::uint32_t>(std::popcount(bits & (bit - 1)));
    }
    [[nodiscard]] const Node& child(std::uint32_t bit) const {
      return (bits & bit) != 0 ? (*children)[index(bit)] : none;
    }
  };

  static inline const Node none{};

  static std::uint32_t hash(std::uint32_t key) {
    const std::uint32_t mixed = key * 0x9E3779B1U;
    return mixed ^ mixed >> 15;
  }
  static std::uint32_t bit_at(std::uint32_t hash, int shift) { return 1U << (hash >> shift & 31); }
  std::uint32_t any_hash() { return hash(random_below(keys_)); }

  Node make_leaf(std::uint32_t hash) {
    auto value = New::make_bytes(32 + random() % 128);
    std::fill(value->begin(), value->end(), static_cast<std::uint8_t>(hash));
    return Shared::template make<Trie>(Header{}, hash, std::move(value), nullptr);
  }

  static Node with(const Trie& branch, std::uint32_t bit, Node child) {
    const std::uint32_t bits = child ? branch.bits | bit : branch.bits & ~bit;
    if (bits == 0) return nullptr;
    Children& from = *branch.children;
    auto to =
        New::template make_unfilled<Children>(static_cast<std::uint32_t>(std::popcount(bits)));
    Node* next = std::uninitialized_copy_n(from.begin(), branch.index(bit), to->begin());
    if (child) std::construct_at(next++, std::move(child));
    std::uninitialized_copy(from.end() - (to->end() - next), from.end(), next);
    return Shared::template make<Trie>(Header{}, bits, nullptr, std::move(to));
  }

  static Node put(const Node& node, int shift, Node leaf) {
    if (!node || (node->value && node->bits == leaf->bits)) return leaf;
    if (node->value) {
      auto only = New::template make_nulls<Children>(1);
      (*only)[0] = node;
      return put(Shared::template make<Trie>(Header{}, bit_at(node->bits, shift), nullptr,
                                             std::move(only)),
                 shift, std::move(leaf));
    }
    const std::uint32_t bit = bit_at(leaf->bits, shift);
    return with(*node, bit, put(node->child(bit), shift + 5, std::move(leaf)));
  }

  static Node remove(const Node& node, int shift, std::uint32_t hash) {
    if (!node) return nullptr;
    if (node->value) return node->bits == hash ? none : node;
    const std::uint32_t bit = bit_at(hash, shift);
    const Node& child = node->child(bit);
    Node rest = remove(child, shift + 5, hash);
    if (rest == child) return node;
    return with(*node, bit, std::move(rest));
  }

  void look_up(const Node& root) {
    const std::uint32_t hash = any_hash();
    const Trie* node = std::to_address(root);
    for (int shift = 0; node != nullptr && !node->value; shift += 5) {
      node = std::to_address(node->child(bit_at(hash, shift)));
    }
    if (node != nullptr && node->bits == hash)
      add_to_checksum(node->value->size + (*node->value)[0]);
  }

  std::uint32_t keys_;
  std::array<Node, 8> versions_{};
  Node map_{};
};

}  // namespace tessera::bench::native
