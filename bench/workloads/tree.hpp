#pragma once

#include <tessera/tessera.hpp>

namespace tessera::bench {

struct Tree {
  Field<Tree> left;
  Field<Tree> right;
  static constexpr auto fields = tessera::fields<Tree>(&Tree::left, &Tree::right);

  static Ref<Tree> build(Mutator& m, int depth) {
    if (depth == 0) return m.make<Tree>(nullptr, nullptr);
    const Ref<Tree> first = build(m, depth - 1);
    return m.make<Tree>(first, build(m, depth - 1));
  }

  [[nodiscard]] int count() const {
    const Ref<Tree> first = left;
    return first ? 1 + first->count() + right->count() : 1;
  }
};

}  // namespace tessera::bench
