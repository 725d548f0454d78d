#pragma once

#include <random>
#include <tessera/hash_map.hpp>

#include "bench/cache/deque.hpp"

namespace tessera::cache {

/// Nodes, found by their `key`, which also have a `hash` and a `next`. This is linear hashing: the
/// table grows and shrinks by one bucket at a time. Unlike a HashMap, it so never rehashes as a
/// whole, and a cursor into it stays good however it changes.
template <class Node>
class Table {
  Deque<Node> buckets_;
  std::size_t size_ = 0;

 public:
  static constexpr auto fields = tessera::fields<Table>(&Table::buckets_);

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] Ref<Node> find(std::string_view key, std::uint64_t hash) const {
    if (size_ == 0) return nullptr;
    Ref<Node> node = buckets_[bucket_of(hash)];
    while (node && (node->hash != hash || node->key->view() != key)) node = node->next;
    return node;
  }
  [[nodiscard]] Ref<Node> find(const HashedText& key) const { return find(key.text(), key.hash()); }

  /// For a key that is not there. Throws OutOfMemory, and then holds what it did.
  void insert(Mutator& m, Ref<Node> node) {
    if (size_ >= buckets_.size()) {
      buckets_.push(m, End::right, nullptr);
      if (const std::size_t last = buckets_.size() - 1; last != 0) {
        Field<Node>& parent = buckets_[last - std::bit_floor(last)];
        const Ref<Node> chain = parent;
        parent = nullptr;
        link_chain(chain);
      }
    }
    link(node);
    ++size_;
  }

  void erase(Mutator& m, Ref<Node> node) {
    Field<Node>* slot = &buckets_[bucket_of(node->hash)];
    while (*slot != node) slot = &(*slot)->next;
    *slot = node->next;
    for (--size_; buckets_.size() > 2 * size_ + 1;) {
      const Ref<Node> chain = buckets_.from(End::right);
      buckets_.pop(End::right);
      link_chain(chain);
    }
    buckets_.trim(m);
  }

  void dismantle() noexcept {
    buckets_.dismantle();
    size_ = 0;
  }

  /// No key may come or go meanwhile. Stops when `visit` returns false.
  template <class Visit>
  void for_each_while(Mutator& m, Visit visit) const {
    for (std::size_t i = 0; i < buckets_.size(); ++i, m.poll()) {
      for (Ref<Node> node = buckets_[i]; node; node = node->next) {
        if (!visit(node)) return;
      }
    }
  }
  template <class Visit>
  void for_each(Mutator& m, Visit visit) const {
    for_each_while(m, [&](Ref<Node> node) { return visit(node), true; });
  }

  /// Visits one bucket of a table that is not empty, and returns the next cursor, or zero after the
  /// last. Cursors count with their bits reversed. In that order a bucket's halves are neighbours,
  /// so neither splitting nor merging takes a node from ahead of the cursor to behind it.
  template <class Visit>
  std::uint64_t scan(std::uint64_t cursor, Visit visit) const {
    const std::size_t bucket = bucket_of(cursor);
    for (Ref<Node> node = buckets_[bucket]; node; node = node->next) visit(node);
    const std::size_t half = std::bit_ceil(buckets_.size()) / 2;
    if (half == 0) return 0;
    const std::size_t mask = (bucket | half) < buckets_.size() ? 2 * half - 1 : half - 1;
    const std::size_t carry = std::bit_floor(~bucket & mask);
    return carry == 0 ? 0 : (bucket & (carry - 1)) | carry;
  }

  /// Of a table that is not empty. Each node is as likely as any other, but for those of the rare
  /// chain that is longer than usual.
  [[nodiscard]] Ref<Node> pick(std::minstd_rand& random) const {
    constexpr std::size_t longest_usual_chain = 8;
    for (;;) {
      Ref<Node> node = buckets_[random() % buckets_.size()];
      std::size_t length = 0;
      for (Ref<Node> each = node; each; each = each->next) ++length;
      std::size_t depth = random() % std::max(length, std::min(size_, longest_usual_chain));
      if (depth >= length) continue;
      while (depth-- != 0) node = node->next;
      return node;
    }
  }

 private:
  [[nodiscard]] std::size_t bucket_of(std::uint64_t hash) const {
    const std::size_t mask = std::bit_ceil(buckets_.size()) - 1;
    return (hash & mask) < buckets_.size() ? hash & mask : hash & mask / 2;
  }

  void link(Ref<Node> node) {
    Field<Node>& head = buckets_[bucket_of(node->hash)];
    node->next = head;
    head = node;
  }

  void link_chain(Ref<Node> chain) {
    while (chain) {
      const Ref<Node> node = chain;
      chain = node->next;
      link(node);
    }
  }
};

}  // namespace tessera::cache
