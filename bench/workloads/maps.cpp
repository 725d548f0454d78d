#include <algorithm>
#include <bit>

#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

/// A node of a hash trie, which never changes. A leaf has a value, and its key's hash in `bits`. A
/// branch has a child for each bit that is set.
struct Trie {
  std::uint32_t bits;
  Field<Bytes> value;
  Field<Refs<Trie>> children;
  static constexpr auto fields = tessera::fields<Trie>(&Trie::value, &Trie::children);

  [[nodiscard]] std::size_t index(std::uint32_t bit) const {
    return static_cast<std::size_t>(std::popcount(bits & (bit - 1)));
  }
  [[nodiscard]] Ref<Trie> child(std::uint32_t bit) const {
    return (bits & bit) != 0 ? children[index(bit)].get() : nullptr;
  }
};

/// Shared structure that dies piecemeal: a persistent map, of which a few old versions are kept.
class Maps final : public HeapWorkload {
 public:
  explicit Maps(const Setting& setting)
      : HeapWorkload(setting.heap),
        keys_(400'000 * setting.live),
        versions_(m.make_array<Field<Trie>>(8)) {
    for (std::uint32_t key = 0; key < keys_; key += 2) map_ = put(map_, 0, make_leaf(hash(key)));
    for (Field<Trie>& version : *versions_) version = map_;
  }

  void step(int index) override {
    m.poll();
    for (int i = 0; i < 8; ++i) {
      map_ = put(map_, 0, make_leaf(any_hash()));
      map_ = remove(map_, 0, any_hash());
      look_up(map_);
      look_up(versions_[random_below(versions_->size())]);
    }
    if (index % 256 == 0) versions_[random_below(versions_->size())] = map_;
  }

 private:
  /// No two keys have the same hash.
  static std::uint32_t hash(std::uint32_t key) {
    const std::uint32_t mixed = key * 0x9E3779B1U;
    return mixed ^ mixed >> 15;
  }
  static std::uint32_t bit_at(std::uint32_t hash, int shift) { return 1U << (hash >> shift & 31); }
  std::uint32_t any_hash() { return hash(random_below(keys_)); }

  Ref<Trie> make_leaf(std::uint32_t hash) {
    const std::uint32_t size = 32 + random() % 128;
    return m.make<Trie>(hash, m.make_array<std::uint8_t>(size, static_cast<std::uint8_t>(hash)));
  }

  /// A copy of the branch with that child in place of any it had, or with none there for null.
  Ref<Trie> with(Ref<Trie> branch, std::uint32_t bit, Ref<Trie> child) {
    const std::uint32_t bits = child ? branch->bits | bit : branch->bits & ~bit;
    if (bits == 0) return nullptr;
    const Refs<Trie>& from = *branch->children;
    const Ref<Refs<Trie>> to =
        m.make_array<Field<Trie>>(static_cast<std::size_t>(std::popcount(bits)));
    const std::size_t index = branch->index(bit);
    Field<Trie>* next = std::copy_n(from.begin(), index, to->begin());
    if (child) *next++ = child;
    std::copy(from.end() - (to->end() - next), from.end(), next);
    return m.make<Trie>(bits, nullptr, to);
  }

  Ref<Trie> put(Ref<Trie> node, int shift, Ref<Trie> leaf) {
    if (!node || (node->value && node->bits == leaf->bits)) return leaf;
    if (node->value) {
      const Ref<Refs<Trie>> only = m.make_array<Field<Trie>>(1);
      only[0] = node;
      node = m.make<Trie>(bit_at(node->bits, shift), nullptr, only);
    }
    const std::uint32_t bit = bit_at(leaf->bits, shift);
    return with(node, bit, put(node->child(bit), shift + 5, leaf));
  }

  Ref<Trie> remove(Ref<Trie> node, int shift, std::uint32_t hash) {
    if (!node) return nullptr;
    if (node->value) return node->bits == hash ? nullptr : node;
    const std::uint32_t bit = bit_at(hash, shift);
    const Ref<Trie> child = node->child(bit);
    const Ref<Trie> rest = remove(child, shift + 5, hash);
    return rest == child ? node : with(node, bit, rest);
  }

  void look_up(Ref<Trie> node) {
    const std::uint32_t hash = any_hash();
    for (int shift = 0; node && !node->value; shift += 5) node = node->child(bit_at(hash, shift));
    if (node && node->bits == hash) add_to_checksum(std::ssize(*node->value) + node->value[0]);
  }

  std::uint32_t keys_;
  Ref<Refs<Trie>> versions_;
  Ref<Trie> map_;
};

}  // namespace

void run_maps(Copy& copy, const Setting& setting) { run_workload<Maps>(copy, setting); }

}  // namespace tessera::bench
