// Error: a subclass lists all of its Fields itself
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

struct Labelled : Node {
  Field<Node> label;
};

void run(Mutator& m) { m.make<Labelled>(); }
