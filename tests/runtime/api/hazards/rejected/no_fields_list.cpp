// Error: this type may hold Fields
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

struct Order {
  Field<Node> next;
};

void run(Mutator& m) { m.make<Order>(); }
