#pragma once

#include <cstddef>
#include <vector>

#include "runtime/memory/address.hpp"
#include "tessera/mutator.hpp"
#include "tools/stress/random.hpp"

namespace tessera::stress::stacks {

using barriers::Word;

/// Makes integers that look like pointers into the heap.
class Decoys {
 public:
  Decoys(Heap& heap, Random& random);

  /// Notes where an object is now. Later there may be the same object, a dead one, a filler,
  /// another object or nothing.
  void remember(Word reference);

  /// Chooses the place that the next decoys lie near. Were they spread all over a small heap, they
  /// could rightly keep every region in use.
  void aim(Mutator& mutator);
  Word next();

 private:
  const runtime::Geometry geometry_;
  Random& random_;
  std::vector<Word> remembered_;
  Word target_ = 0;
};

}  // namespace tessera::stress::stacks
