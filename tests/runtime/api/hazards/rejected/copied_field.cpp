// Error: deleted.*Field
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

auto run(Ref<Node> node) { return node->next; }
