// Error: lists only Fields
#include "tests/support/lists.hpp"

using namespace tessera;

struct Order {
  Order* next;
  static constexpr auto fields = tessera::fields<Order>(&Order::next);
};

void run(Mutator& m) { m.make<Order>(); }
