// Error: a Pin exposes only reference-free bytes
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

Pin run(Mutator& m, Handle<Node> node) { return {m, node}; }
