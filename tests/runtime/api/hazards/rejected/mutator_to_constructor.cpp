// Error: a constructor cannot take the Mutator
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

struct Book {
  explicit Book(Mutator& m) { m.make<Node>(); }
};

void run(Mutator& m) { m.make<Book>(m); }
