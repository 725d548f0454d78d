// Error: a subclass has its own
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

struct Labelled : Node {
  Field<Node> label;
};

void run(Mutator& m) { m.make<Labelled>(); }
