#include <string>
#include <tessera/intern_table.hpp>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Interning);

TEST_P(Interning, EqualTextsAreOneStringAndTheTableForgetsTheDead) {
  using Table = InternTable<String>;
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Table> table(m, m.make<Table>());
  constexpr std::size_t held = 100;
  const Local<Array<Field<String>>> kept(m, m.make_array<Field<String>>(held));
  for (std::size_t i = 0; i < 50'000; ++i) {
    const Ref<String> string = Table::intern(m, table, std::to_string(i));
    if (i < held) kept[i] = string;
    if (i % 2000 == 0) m.collect();
  }
  m.collect();
  for (std::size_t i = 0; i < held; ++i) {
    const Ref<String> string = Table::intern(m, table, std::to_string(i));
    EXPECT_TRUE(string == kept[i] && string->view() == std::to_string(i));
  }
  std::size_t objects = 0;
  for (const TypeCount& row : m.census()) objects += row.objects;
  EXPECT_LT(objects, 10'000);
}

TEST_P(Interning, ObjectsWithOneHashAreToldApartAndSearchedPastTheDead) {
  using Table = InternTable<Node>;
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  const Local<Table> table(m, m.make<Table>());
  Local<Node> odd(m);
  for (std::size_t value = 0; value < 20; ++value) {
    const Local<Node> node(m, m.make<Node>(odd, value));
    Table::add(m, table, 7, node);
    if (value % 2 == 1) odd = node;
  }
  shake(m);
  for (std::size_t value = 0; value < 20; ++value) {
    const Ref<Node> found = table->find(7, [&](Ref<Node> node) { return node->value == value; });
    EXPECT_EQ(found && found->value == value, value % 2 == 1) << value;
  }
  EXPECT_FALSE(table->find(8, [](Ref<Node> /*node*/) { return true; }));
}

}  // namespace
}  // namespace tessera::test
