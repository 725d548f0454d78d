// Live data that can be checked, and garbage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tessera/tessera.hpp>

namespace tessera::test {

struct Node {
  Field<Node> next;
  std::size_t value;
  static constexpr auto fields = tessera::fields<Node>(&Node::next);
};

inline constexpr std::size_t node_bytes = 8 + sizeof(Node);

/// A list whose values count down from `length` to 1.
inline Ref<Node> make_list(Mutator& mutator, std::size_t length) {
  Local<Node> list(mutator);
  for (std::size_t value = 1; value <= length; ++value) list = mutator.make<Node>(list, value);
  return list;
}

inline bool is_list(Ref<Node> node, std::size_t length) {
  for (; node && node->value == length; --length) node = node->next;
  return !node && length == 0;
}

/// Overwrites whatever dead objects left behind.
inline void make_garbage(Mutator& mutator, std::size_t bytes) {
  for (std::size_t made = 0; made < bytes; made += 1024) {
    mutator.make_array<std::uint64_t>(126, 0xDEAD'DEAD'DEAD'DEA8);
  }
}

/// Takes what is live through every kind of collection, and reuses the memory in between.
inline void shake(Mutator& mutator) {
  for (const Collection extent : {Collection::young, Collection::young, Collection::full}) {
    mutator.collect(extent);
    make_garbage(mutator, std::size_t{1} << 20);
  }
}

}  // namespace tessera::test
