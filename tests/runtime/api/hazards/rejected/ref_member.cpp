// Error: a Ref cannot be a member of a managed type: write Field
#include "tests/support/lists.hpp"

using namespace tessera;
using test::Node;

class Order {
  Field<Node> buyer_;
  Ref<Node> seller_;

 public:
  static constexpr auto fields = tessera::fields<Order>(&Order::buyer_);
};

void run(Mutator& m) { m.make<Order>(); }
