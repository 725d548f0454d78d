// Error: give the base `virtual ~Base
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

struct Shape : Node {
  virtual int sides() { return 3; }
  static constexpr auto fields = tessera::extends<Shape, Node>();
};

void run(Mutator& m) { m.make<Shape>(); }
