#pragma once

#include <string>
#include <tessera/tessera.hpp>

#include "tests/support/suite.hpp"

namespace tessera::test {

using Mistake = void(Heap&, Mutator&);

/// Expects `mistake` to end its process with a line that matches `message`.
inline void expect_named(const Options& options, const char* message, Mistake* mistake) {
  const auto run = [&] {
    Heap heap(options);
    Mutator m(heap);
    mistake(heap, m);
  };
  EXPECT_DEATH(run(), std::string("tessera: .*") + message);
}

}  // namespace tessera::test
