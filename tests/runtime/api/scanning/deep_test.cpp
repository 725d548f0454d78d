// Pointers come and go far down a deep stack, put there by its own thread and by another.
#include <thread>

#include "tests/runtime/api/scanning/fixture.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(DeepStack);

constexpr std::size_t list_nodes = 50;
using Shelves = std::array<std::array<Ref<Node>, 16 * kib / sizeof(Ref<Node>)>, 96>;

[[gnu::noinline]] void put_a_list(Mutator& m, Shelves& shelves, std::size_t shelf) {
  shelves[shelf][shelf] = make_list(m, list_nodes);
}

[[gnu::noinline]] void keep_shelves(Heap& heap, Heap& other) {
  Mutator m(heap);
  Shelves shelves{};
  for (std::size_t shelf = 0; shelf < shelves.size(); shelf += 8) {
    put_a_list(m, shelves, shelf);
    {
      // Two heaps cannot both have the kernel watch one stack.
      Mutator second(other);
      second.collect(Collection::young);
    }
    m.collect(Collection::young);
    m.blocking([&] {
      std::thread([&] {
        Mutator guest(heap);
        shelves[shelf + 1][shelf + 1] = std::exchange(shelves[shelf][shelf], nullptr);
        guest.collect(Collection::young);
        put_a_list(guest, shelves, shelf);
      }).join();
    });
    shake(m);
  }
  for (std::size_t shelf = 0; shelf < shelves.size(); ++shelf)
    EXPECT_TRUE(is_list(shelves[shelf][shelf], shelf % 8 < 2 ? list_nodes : 0)) << shelf;
}

TEST_P(DeepStack, HoldsWhatIsStoredInItBetweenCollections) {
  const Options options = without_slow_checks(
      Options::parse("heap=16M,verify=on,collector=" + std::string(GetParam())));
  Heap first(options);
  Heap second(options);
  std::thread([&] { keep_shelves(first, second); }).join();
  keep_shelves(second, first);
}

}  // namespace
}  // namespace tessera::test
