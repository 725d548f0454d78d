// Full heaps, extreme shapes and bad requests.
#include <algorithm>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Limits);

/// A sanitizer's shadow memory and checks would make the largest cases take gigabytes and minutes.
constexpr std::size_t scale_down = sanitized ? 32 : 1;

TEST_P(Limits, AListOfTenMillionNodesCollects) {
  constexpr std::size_t length = 10'000'000 / scale_down;
  Heap heap(precise("heap=512M,workers=2"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, length));
  m.collect(Collection::young);
  m.collect();
  EXPECT_EQ(heap.statistics().live_bytes, length * node_bytes);
  EXPECT_TRUE(is_list(list, length));
}

TEST_P(Limits, AGibibyteOfReferencesCollects) {
  constexpr std::size_t length = 1024 * mib / 8 / scale_down;
  constexpr std::size_t stride = 1021;
  Heap heap(options("heap=1200M,workers=2"));
  Mutator m(heap);
  const Local<Array<Field<Node>>> array(m, m.make_array<Field<Node>>(length));
  for (std::size_t i = 0; i < length; i += stride) array[length - 1 - i] = m.make<Node>(nullptr, i);
  shake(m);
  for (std::size_t i = 0; i < length; i += stride) ASSERT_EQ(array[length - 1 - i]->value, i);
}

TEST_P(Limits, SurvivorsWithNowhereToGoAreNotLost) {
  for (const char* workers : {"workers=1", "workers=3"}) {
    Heap heap(
        Options::parse(workers, options("heap=4M,young=3584K,region=64K,tenuring=0,verify=on")));
    Mutator m(heap);
    // The collector comes to expect no survivors. Then it gets three times the room it has left.
    make_garbage(m, 16 * mib);
    m.collect(Collection::young);
    Local<Node> list(m);
    constexpr std::size_t length = 1536 * kib / node_bytes;
    for (std::size_t value = 1; value <= length; ++value) {
      list = m.make<Node>(list, value);
      m.make_array<char>(16);
    }
    m.collect(Collection::young);
    EXPECT_TRUE(is_list(list, length));
    shake(m);
    EXPECT_TRUE(is_list(list, length));
  }
}

TEST_P(Limits, AHeapThatIs95PercentLiveKeepsWorking) {
  constexpr std::size_t length = 8 * mib / 100 * 95 / node_bytes + 1;
  Heap heap(precise("heap=8M,region=64K,workers=3"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, length));
  // Leaves holes all through the heap.
  for (Local<Node> node(m, list); node->next; node = node->next) {
    if (node->value % 4 == 0) node->next = m.make<Node>(node->next->next, node->next->value);
  }
  m.collect();
  EXPECT_EQ(heap.statistics().live_bytes, length * node_bytes);
  EXPECT_TRUE(is_list(list, length));
}

/// Returns the length that `list` reached.
std::size_t fill(Mutator& m, Local<Node>& list) {
  std::size_t length = 0;
  while (const Ref<Node> node = m.try_make<Node>(list, length + 1)) {
    list = node;
    ++length;
  }
  return length;
}

static_assert(std::is_base_of_v<std::bad_alloc, OutOfMemory>);

TEST_P(Limits, RunningOutOfMemoryLeavesTheHeapWholeAndUsable) {
  // The rest of one region may be out of reach, so a region must be under 5% of the heap.
  Heap heap(precise("heap=2M,region=64K,verify=on"));
  Mutator m(heap);
  for (int round = 0; round < 2; ++round) {
    Local<Node> list(m);
    const std::size_t length = fill(m, list);
    EXPECT_GT(length * node_bytes, 2 * mib / 100 * 95);

    const std::uint64_t collections = heap.statistics().full_collections;
    EXPECT_TRUE(throws_naming<OutOfMemory>("heap=", [&] { make_list(m, length); }));
    EXPECT_GT(heap.statistics().full_collections, collections);
    EXPECT_TRUE(throws_naming<OutOfMemory>("Array<char>", [&] { m.make_array<char>(mib / 2); }));
    EXPECT_FALSE(m.try_make_array<Field<Node>>(mib / 16));
    EXPECT_TRUE(is_list(list, length));
  }
  EXPECT_TRUE(m.try_make_array<char>(mib / 2));
}

TEST_P(Limits, ThreadsRunOutOfMemoryTogetherAndRecover) {
  Heap heap(precise("heap=1M,verify=on"));
  const auto run_out = [&] {
    Mutator m(heap);
    Local<Node> list(m);
    const std::size_t length = fill(m, list);
    EXPECT_TRUE(is_list(list, length));
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() < 4) threads.emplace_back(run_out);
  }
  EXPECT_TRUE(Mutator(heap).try_make_array<char>(768 * kib));
}

TEST_P(Limits, AnImpossibleSizeIsRefusedAtOnceAndNamed) {
  Heap heap(options());
  Mutator m(heap);
  for (const std::size_t length : {SIZE_MAX, SIZE_MAX / 8 + 1, SIZE_MAX / 8 - 1}) {
    EXPECT_TRUE(throws_naming<OutOfMemory>(std::to_string(length) + " elements overflows",
                                           [&] { m.make_array<double>(length); }));
    EXPECT_FALSE(m.try_make_array<double>(length));
  }
  EXPECT_TRUE(throws_naming<OutOfMemory>("overflows", [&] { m.make_array<char>(SIZE_MAX - 16); }));
  EXPECT_TRUE(
      throws_naming<OutOfMemory>("larger than the heap", [&] { m.make_array<char>(16 * mib); }));
  EXPECT_EQ(heap.statistics().pauses, 0U);
}

TEST_P(Limits, ABadOptionIsNamed) {
  const auto refused = [](std::string_view text, std::string_view cause) {
    return throws_naming<OptionError>(cause, [&] { const Heap heap(options(text)); });
  };
  EXPECT_TRUE(refused("hep=1G", "unknown option 'hep'"));
  EXPECT_TRUE(refused("collector=best", "collector cannot be 'best'"));
  EXPECT_TRUE(refused("heap=lots", "heap cannot be 'lots'"));
  EXPECT_TRUE(refused("heap=-1G", "heap cannot be '-1G'"));
  EXPECT_TRUE(refused("heap=99999999999999999999T", "heap cannot be"));
  EXPECT_TRUE(refused("pretouch", "pretouch cannot be ''"));
  EXPECT_TRUE(refused("region=96K", "region=96K is not a power of two"));
  EXPECT_TRUE(refused("region=8M", "region=8M"));
  EXPECT_TRUE(refused("soft-heap=1G", "soft-heap=1G is larger than heap=16M"));

  Options assigned = options();
  assigned.workers = SIZE_MAX;
  EXPECT_TRUE(throws_naming<OptionError>("workers", [&] { const Heap heap(assigned); }));
}

TEST_P(Limits, TheEnvironmentOverridesOptionsAndIsNamedWhenWrong) {
  in_new_process([] {
    ::setenv("TESSERA_OPTIONS", "heap=24M", 1);  // NOLINT(concurrency-mt-unsafe): one thread
    const Options chosen = Heap(options("tenuring=3")).options();
    EXPECT_EQ(chosen.heap, 24 * mib);
    EXPECT_EQ(chosen.tenuring, 3U);
    EXPECT_TRUE(Options::parse(to_string(chosen)) == chosen);
    ::setenv("TESSERA_OPTIONS", "heap=big", 1);  // NOLINT(concurrency-mt-unsafe): one thread
    EXPECT_TRUE(
        throws_naming<OptionError>("TESSERA_OPTIONS: option heap", [] { const Heap heap; }));
  });
}

TEST(NoCollector, FillsTheHeapWithoutMovingOrPausing) {
  Heap heap(Options::parse("collector=none,heap=4M"));
  Mutator m(heap);
  Local<Node> list(m, make_list(m, 10));
  const Node* const address = &*list;
  m.collect();
  EXPECT_EQ(&*list, address);
  const std::size_t length = fill(m, list = nullptr);
  EXPECT_GT(length * node_bytes, 4 * mib / 100 * 95);
  EXPECT_TRUE(is_list(list, length));
  list = nullptr;
  EXPECT_THROW(make_list(m, 1000), OutOfMemory);
  EXPECT_EQ(heap.statistics().pauses, 0U);
}

}  // namespace
}  // namespace tessera::test
