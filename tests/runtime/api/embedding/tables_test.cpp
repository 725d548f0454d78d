// Roots, pins, weak references and cleanups cost by what is live now.
#include <tessera/cleanup.hpp>
#include <tessera/weak.hpp>
#include <vector>

#include "runtime/api/runtime.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Tables);

constexpr std::size_t many = 50'000;

TEST_P(Tables, GiveBackTheMemoryOfWhatHasGone) {
  Heap heap(precise("finalizers=manual"));
  Mutator m(heap);
  runtime::Runtime& runtime = runtime::Runtime::of(heap);
  {
    const Local<Array<Field<Weak<Node>>>> weaks(m, m.make_array<Field<Weak<Node>>>(many));
    std::vector<Root<Node>> roots;
    std::vector<Pin> pins;
    const Local<Array<char>> buffer(m, m.make_array<char>(8));
    for (std::size_t i = 0; i < many; ++i) {
      roots.emplace_back(m, m.make<Node>());
      pins.emplace_back(m, buffer);
      add_phantom(m, roots.back(), [] {});
      weaks[i] = Weak<Node>::make(m, roots.back());
    }
    m.collect();
    EXPECT_GT(runtime.roots.chunks.size(), many / 64);
    EXPECT_GT(runtime.references.table.chunks.size(), many / 64);
  }
  m.collect();
  EXPECT_EQ(run_cleanups(m), many);
  EXPECT_LE(runtime.roots.chunks.size(), 1U);
  EXPECT_LE(runtime.references.table.chunks.size(), 1U);
}

TEST_P(Tables, AYoungCollectionLooksOnlyAtWhatIsYoung) {
  Heap heap(precise("verify=on,tenuring=15"));
  Mutator m(heap);
  runtime::Runtime& runtime = runtime::Runtime::of(heap);
  std::vector<Root<Weak<Node>>> roots;
  const Local<Node> old(m, m.make<Node>());
  for (std::size_t i = 0; i < many / 10; ++i) roots.emplace_back(m, Weak<Node>::make(m, old));
  m.collect();
  m.collect(Collection::young);
  EXPECT_EQ(runtime.roots.chunks.young().size(), 0U);
  EXPECT_EQ(runtime.references.table.chunks.young().size(), 0U);

  const Local<Node> young(m, make_list(m, 3));
  roots[100] = Weak<Node>::make(m, young);
  for (int round = 0; round < 3; ++round) {
    EXPECT_LE(runtime.roots.chunks.young().size(), 1U);
    EXPECT_LE(runtime.references.table.chunks.young().size(), 1U);
    m.collect(Collection::young);
    make_garbage(m, mib);
    EXPECT_TRUE(is_list(roots[100]->get(), 3));
  }
}

}  // namespace

}  // namespace tessera::test
