// Error: no constructor of T for these arguments
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

void run(Mutator& m, Node* node) { m.make<Node>(node); }
