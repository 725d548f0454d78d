// Error: their addresses give no order
#include <tessera/ordered_map.hpp>

#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

void run(Mutator& m) { m.make<OrderedMap<Field<Node>, int>>(); }
