// Retained sizes and paths, against their definitions.
#include <deque>
#include <random>

#include "tests/tools/heap/fixture.hpp"
#include "tools/heap/storage.hpp"

namespace tessera::test {
namespace {

using Edges = std::vector<std::vector<std::size_t>>;

/// From the root, with one object taken away. It is -1 for what cannot be reached.
std::vector<int> distances(const Edges& edges, std::size_t without) {
  std::vector<int> distance(edges.size(), -1);
  distance[0] = 0;
  for (std::deque<std::size_t> queue{0}; !queue.empty(); queue.pop_front()) {
    for (const std::size_t to : edges[queue.front()]) {
      if (to == without || distance[to] >= 0) continue;
      distance[to] = distance[queue.front()] + 1;
      queue.push_back(to);
    }
  }
  return distance;
}

TEST_F(Leaks, AnObjectRetainsWhatWouldDieWithIt) {
  constexpr std::size_t size = 80;
  for (unsigned seed = 0; seed < 12; seed += 2) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    MadeHeap heap;
    Edges edges(size);
    edges[0] = {MadeHeap::globals};
    const auto link = [&](std::size_t from, std::size_t to) {
      heap.link(from, to);
      edges[from].push_back(to);
    };
    const auto bytes_of = [](std::size_t object) { return object < 2 ? 0 : object * object; };
    for (std::size_t i = 2; i < size; ++i) heap.add(std::to_string(i) + "th", bytes_of(i));
    // Mostly a deep tree, with more edges across it for each seed.
    for (std::size_t i = 2; i < size - 3; ++i)
      link(i - 1 - random() % std::min<std::size_t>(i - 1, 4), i);
    for (unsigned i = 0; i < 5 + seed * seed; ++i) {
      link(1 + random() % (size - 1), 2 + random() % (size - 2));
      heap.link(1 + random() % (size - 1), random() % size, "w",
                i % 2 == 0 ? EdgeType::weak : EdgeType::shortcut);
    }

    const std::vector<int> distance = distances(edges, 0);
    const std::vector<Json> objects = records("object", {"--top", "1000", write(heap)});
    EXPECT_EQ(objects.size(), std::ranges::count_if(distance, [](int each) { return each > 1; }));
    for (const Json& object : objects) {
      const std::vector<int> without = distances(edges, object["id"]);
      std::size_t freed = 0;
      for (std::size_t i = 0; i < size; ++i)
        freed += distance[i] >= 0 && without[i] < 0 ? bytes_of(i) : 0;
      EXPECT_EQ(object["retained_bytes"], freed);

      int steps = 0;
      std::size_t at = 0;
      for (const Json& step : object["path"]) {
        steps += 1 + step.value("steps_left_out", 0);
        if (!step.contains("steps_left_out")) {
          EXPECT_THAT(edges[at], ::testing::Contains(step["id"].get<std::size_t>()));
        }
        at = step["id"];
      }
      EXPECT_EQ(at, object["id"]);
      EXPECT_EQ(steps, distance[at]);
    }
  }
}

TEST_F(Leaks, ADeepHeapNeedsNoDeepStack) {
  // Longer than the blocks of a column, and each link leaves an edge for the search to come back
  // to.
  constexpr std::size_t length = 70'000;
  MadeHeap heap;
  std::size_t last = heap.hang(MadeHeap::globals, "", "Link", 24);
  for (std::size_t i = 1; i < length; ++i) {
    const std::size_t next = heap.hang(last, "next", "Link", 24);
    heap.link(next, last, "previous");
    heap.link(last, MadeHeap::globals + 1, "first");
    last = next;
  }
  const std::string path = write(heap);
  EXPECT_EQ(first_line({path}), "Link at Globals > Link retains 1.6 MiB, and holds 69,999 x Link.");
  const Json tail = records("object", {path, "--object", std::to_string(last)}).at(0);
  EXPECT_EQ(tail["retained_bytes"], 24);
  EXPECT_EQ(tail["path"].size() + tail["path"][16]["steps_left_out"].get<std::size_t>(),
            length + 1);
  expect_error(run_tessera({"heap", path}, {{"TMPDIR", path + "-absent"}}), 1, "TMPDIR");
}

TEST_F(Leaks, AWeakMapsValueIsRetainedByItsKey) {
  MadeHeap heap;
  const std::size_t table = heap.hang(MadeHeap::globals, "", "Table", 8);
  const std::size_t key = heap.hang(MadeHeap::globals, "", "Key", 8);
  const std::string pair =
      "1 / part of key (Key @3) -> value (Value @4) pair in WeakMap (table @2)";
  heap.link(table, heap.hang(key, pair, "Value", 100), pair);
  heap.link(table, heap.add("Dead", 7), "gone", EdgeType::weak);
  const std::string path = write(heap);
  EXPECT_EQ(first_line({path, "--object", "3"}), "Key at Globals > Key retains 108 B.");
  EXPECT_EQ(records("totals", {path}).at(0)["unreachable_bytes"], 7);
  expect_error(run_tessera({"heap", path, "--object", "5"}), 1, "nothing keeps object 5 alive");
  expect_error(run_tessera({"heap", path, "--object", "6"}), 1, "has no object 6");
}

TEST(LeaksColumn, IsReadInEitherDirectionAndAsAStack) {
  constexpr std::uint64_t size = 3 * leaks::block_bytes / sizeof(std::uint64_t) + 5;
  leaks::Column<std::uint64_t> column;
  for (std::uint64_t i = 0; i < size; ++i) column.push(i);
  auto reader = column.reader();
  for (std::uint64_t i = 0; i < size; ++i) ASSERT_EQ(reader[i], i);
  for (std::uint64_t i = size; i-- > 0;) ASSERT_EQ(reader[i], i);
  for (std::uint64_t i = size; i-- > 0;) ASSERT_EQ(column.pop(), i);
}

}  // namespace
}  // namespace tessera::test
