// A whole runtime on simulated nodes.
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "runtime/runtime.hpp"
#include "runtime/safepoints/attachments.hpp"
#include "tessera/tessera.hpp"
#include "tests/numa/simulated.hpp"

namespace tessera::runtime {
namespace {

using numa::Node;

/// Builds an unused heap's runtime again, on `topology`.
Runtime& move_to(Heap& heap, numa::Topology topology) noexcept {
  Runtime* const runtime = &Runtime::of(heap);
  const Options options = runtime->options;
  close_to_threads(*runtime);
  std::destroy_at(runtime);
  open_to_threads(*std::construct_at(runtime, options, std::move(topology)));
  return *runtime;
}

numa::Topology all_cpus_on(std::size_t node, std::size_t nodes) {
  return numa::simulated_ring(nodes, [&](std::size_t /*cpu*/) { return node; });
}

struct Link {
  Field<Link> next;
  std::int64_t value;
  static constexpr auto fields = tessera::fields<Link>(&Link::next);
};

void extend(Mutator& m, Local<Link>& list, std::int64_t count) {
  const std::int64_t first = list ? list->value + 1 : 0;
  for (std::int64_t i = 0; i < count; ++i) list = m.make<Link>(list, first + i);
}

bool counts_down(Ref<Link> link, std::int64_t length) {
  for (; link && link->value == length - 1; link = link->next) --length;
  return !link && length == 0;
}

/// For each node, its regions in use. The caller is the heap's only thread.
std::vector<std::size_t> used_by_node(const Runtime& runtime) {
  const Space& space = runtime.space;
  std::vector<std::size_t> used(runtime.topology.size());
  space.for_each_region([&](RegionIndex at, const Region& /*region*/) {
    for (std::size_t i = 0; i < space.span_of(at); ++i) ++used[numa::index(space[at + i].node)];
  });
  return used;
}

class SimulatedNodes : public testing::TestWithParam<std::size_t> {
 protected:
  static constexpr std::size_t frames = 128;
  static constexpr std::int64_t links_per_region = 64 * kib / (sizeof(Link) + word_bytes);

  static Options options(const std::string& more) {
    return Options::parse("collector=parallel,heap=8M,region=64K,workers=3,verify=on," + more);
  }

  const std::size_t nodes = GetParam();
  const std::size_t last = nodes - 1;
};

TEST_P(SimulatedNodes, AThreadCommitsAllocatesAndCopiesOnItsOwnNode) {
  Heap heap(options(""));
  const Runtime& runtime = move_to(heap, all_cpus_on(last, nodes));
  Mutator m(heap);
  Local<Link> list(m);
  extend(m, list, 10 * links_per_region);
  const Local<Array<char>> large(m, m.make_array<char>(200 * kib));
  m.collect(Collection::young);
  m.collect();
  EXPECT_TRUE(counts_down(list, 10 * links_per_region));
  EXPECT_GE(used_by_node(runtime)[last], 14U);
  EXPECT_EQ(used_by_node(runtime)[last], runtime.space.frames.used());
  EXPECT_EQ(runtime.space.frames.ready(Node{0}), 0U);
}

TEST_P(SimulatedNodes, AFullNodeSpillsToTheNearest) {
  Heap heap(options("pretouch=on,collector=none"));
  const Runtime& runtime = move_to(heap, all_cpus_on(last, nodes));
  const std::size_t share = frames / nodes;
  Mutator m(heap);
  Local<Link> list(m);
  while (runtime.space.frames.used() < share + 3) extend(m, list, 1);
  std::vector<std::size_t> expected(nodes);
  expected[last] = share;
  expected[0] = 3;
  EXPECT_EQ(used_by_node(runtime), expected);
}

TEST_P(SimulatedNodes, FramesGoBackToTheFreeListsOfTheirOwnNodes) {
  Heap heap(options("pretouch=on"));
  const Runtime& runtime = move_to(heap, all_cpus_on(last, nodes));
  const auto expect_even_shares = [&] {
    const std::vector<std::size_t> used = used_by_node(runtime);
    for (const Node node : runtime.topology.by_distance(Node{})) {
      EXPECT_EQ(used[numa::index(node)] + runtime.space.frames.ready(node), frames / nodes);
    }
  };
  Mutator m(heap);
  Local<Link> list(m);
  extend(m, list, 100 * links_per_region);
  m.collect();
  EXPECT_TRUE(counts_down(list, 100 * links_per_region));
  EXPECT_GT(used_by_node(runtime)[0], 0U);
  expect_even_shares();

  list = Ref<Link>();
  m.collect();
  EXPECT_EQ(runtime.space.frames.used(), 0U);
  expect_even_shares();
}

TEST_P(SimulatedNodes, ThreadsOnSeveralNodesKeepTheirData) {
  Heap heap(options("pretouch=on,young=512K"));
  move_to(heap, numa::simulated_ring(nodes));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Mutator m(heap);
      Local<Link> kept(m);
      for (int round = 1; round <= 8; ++round) {
        Local<Link> garbage(m);
        extend(m, garbage, 3 * links_per_region);
        extend(m, kept, links_per_region);
        if (round % 4 == 0) m.collect();
        EXPECT_TRUE(counts_down(kept, round * links_per_region));
      }
    });
  }
  threads.clear();
  EXPECT_GT(heap.statistics().young_collections, 0U);
  EXPECT_GT(heap.statistics().full_collections, 0U);
}

TEST_P(SimulatedNodes, PretouchedMemoryWorksUnderStress) {
  Heap heap(options("pretouch=on,verify=stress,stress-interval=20"));
  move_to(heap, numa::simulated_ring(nodes));
  Mutator m(heap);
  Local<Link> list(m);
  for (int round = 0; round < 10; ++round) {
    extend(m, list, 40);
    const auto large = m.make_array<char>(200 * kib);
    EXPECT_EQ(std::exchange((*large)[large->size() - 1], 'x'), 0);
  }
  EXPECT_TRUE(counts_down(list, 400));
  EXPECT_GE(heap.statistics().full_collections, 20U);
}

INSTANTIATE_TEST_SUITE_P(Numa, SimulatedNodes, testing::Values(2, 4));

}  // namespace
}  // namespace tessera::runtime
