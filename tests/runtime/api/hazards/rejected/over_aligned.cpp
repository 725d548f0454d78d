// Error: aligned to 8 bytes at most
#include "tests/support/lists.hpp"

using namespace tessera;

struct alignas(32) Vector {
  float lanes[8];
};

void run(Mutator& m) { m.make<Vector>(); }
