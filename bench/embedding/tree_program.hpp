// Binary trees in the small compiler's language.
#pragma once

#include "bench/embedding/c_trees.h"
#include "bench/embedding/compiler.hpp"

namespace tessera::bench::jit {

enum TreeFunction : std::int32_t {
  build,    ///< (depth): a tree.
  count,    ///< (tree): its nodes.
  churn,    ///< (): the nodes of a new tree.
  fill,     ///< (index): puts a new tree in the array that is constant 0.
  replace,  ///< (index): the same, and gives the nodes of both trees, plus the index.
  swap,     ///< (index, tree): the work of that.
};

inline std::vector<Function> tree_program(std::int32_t depth) {
  using Op = Expression::Op;
  using E = Expression;
  const auto integer = [](std::int32_t number) { return E{Op::integer, number}; };
  const auto call = [](TreeFunction function, const auto&... operands) {
    return E{Op::call, function, {operands...}};
  };
  const auto add = [](const auto&... operands) { return E{Op::add, 0, {operands...}}; };
  const auto node = [](const E& child) { return E{Op::make, 0, {child, child}, c_tree_type()}; };
  const E first{Op::parameter, 0};
  const E second{Op::parameter, 1};
  const auto child = [&](std::int32_t word) { return E{Op::load, 0, {first, integer(word)}}; };
  const E fresh = call(build, integer(depth));
  const E kept{Op::constant, 0};
  const E element = add(integer(1), first);  // After the length.

  return {
      {{Kind::integer},
       Kind::reference,
       {Op::choose, 0, {first, node(call(build, add(integer(-1), first))), node({Op::null})}}},
      {{Kind::reference},
       Kind::integer,
       {Op::choose,
        0,
        {child(0), add(integer(1), call(count, child(0)), call(count, child(1))), integer(1)}}},
      {{}, Kind::integer, call(count, fresh)},
      {{Kind::integer}, Kind::integer, {Op::store, 0, {kept, element, fresh}}},
      {{Kind::integer}, Kind::integer, call(swap, first, fresh)},
      {{Kind::integer, Kind::reference},
       Kind::integer,
       add(first, call(count, second), call(count, E{Op::load, 0, {kept, element}}),
           E{Op::store, 0, {kept, element, second}})},
  };
}

}  // namespace tessera::bench::jit
