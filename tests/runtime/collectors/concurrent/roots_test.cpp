// Roots and Locals, which no pause looks at.
#include <latch>
#include <thread>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"

namespace tessera::test {
namespace {

TESSERA_GENERATION_SUITE(ConcurrentRoots);

/// Has `drop` end the only reference in the snapshot before marking has read it.
template <class Drop>
void expect_survival(Generation generation, Drop drop) {
  HeldCycles held;
  Mutator& m = held.m;
  Root<Node> root(m, make_list(m, 100));
  if (generation == Generation::old) m.collect();
  held.start(generation, Generation::young, Step::marking);
  const Local<Node> list(m, root);
  drop(m, root);
  held.finish();
  if (generation == Generation::old) {
    EXPECT_EQ(held.heap.statistics().live_bytes, 100 * node_bytes);
  }
  shake(m);
  EXPECT_TRUE(is_list(list, 100));
}

TEST_P(ConcurrentRoots, OneThatIsOverwrittenDuringMarkingStaysInTheSnapshot) {
  expect_survival(GetParam(), [](Mutator& /*m*/, Root<Node>& root) { root = nullptr; });
}

TEST_P(ConcurrentRoots, SoDoesOneThatAThreadOutsideTheHeapDestroys) {
  expect_survival(GetParam(), [](Mutator& m, Root<Node>& root) {
    std::thread([&] { root = Root<Node>(); }).join();
    const Root<Node> next(m);  // It would clear the slot, if that were free.
  });
}

TEST_P(ConcurrentRoots, ABlockedThreadsLocalsAreMarkedAndMovedForIt) {
  HeldCycles held;
  std::latch blocked(1);
  std::latch collected(1);
  std::thread other([&] {
    Mutator m(held.heap);
    const Local<Node> list(m, make_list(m, 100));
    if (GetParam() == Generation::old) m.collect();
    const Offset before = held.offset_of(list.get());
    m.blocking([&] {
      blocked.count_down();
      collected.wait();
    });
    EXPECT_NE(held.offset_of(list.get()), before);
    EXPECT_TRUE(is_list(list, 100));
  });
  held.m.blocking([&] { blocked.wait(); });
  held.start(GetParam(), Step::marking);
  held.finish();
  make_garbage(held.m, mib);
  collected.count_down();
  held.m.blocking([&] { other.join(); });
}

}  // namespace
}  // namespace tessera::test
