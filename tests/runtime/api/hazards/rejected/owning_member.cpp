// Error: cannot own anything outside the heap
#include <string>

#include "tests/support/lists.hpp"

using namespace tessera;

struct Order {
  std::string key;
};

void run(Mutator& m) { m.make<Order>(); }
