// Error: a Ref cannot be an element
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

void run(Mutator& m) { m.make_array<Ref<Node>>(3); }
