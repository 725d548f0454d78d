// Error: write make_array
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

void run(Mutator& m) { m.make<Array<Field<Node>>>(3); }
