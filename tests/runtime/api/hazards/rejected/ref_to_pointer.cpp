// Error: convert.*Ref<.*Node ?\*
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

Node* run(Ref<Node> node) { return node; }
