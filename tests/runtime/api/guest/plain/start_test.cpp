// What a heap puts off at its start, and what becomes of that later.
#include <sys/prctl.h>

#include <filesystem>
#include <iterator>

#include "numa/machine.hpp"
#include "os/memory_file.hpp"
#include "tests/runtime/api/guest/plain/exercise.hpp"
#include "tests/runtime/api/guest/plain/scratch_folder.hpp"
#include "tests/support/process_memory.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostStart);

bool has_one_node() { return numa::Machine::discover().nodes.size() == 1; }
bool starts_small() { return has_one_node() && !os::MemoryFile(os::page_bytes).may_refuse_touch(); }

std::ptrdiff_t threads_of_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_P(HostStart, AFewObjectsTakeAFewPagesAndOnlyTheThreadsThatAHeapCannotDoWithout) {
  if (!starts_small()) GTEST_SKIP() << "several nodes, or no overcommit";
  in_new_process([] {
    // Some kernels are set to give shared memory a huge page at its first touch.
    ASSERT_EQ(::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    Heap heap(options("heap=1G"));
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 10));
    EXPECT_GT(heap_file_bytes(), 0U);
    EXPECT_LE(heap_file_bytes(), 2 * os::page_bytes);
    EXPECT_EQ(threads_of_process(), GetParam() == "parallel" ? 2 : 3);
  });
}

TEST_P(HostStart, TheFirstRegionIsCommittedInFullWithItsObjectsWhenASecondIs) {
  Heap heap(options("heap=1G,uncommit-delay=1h"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  const Local<Array<char>> large(m, m.make_array<char>(3 * mib / 2));
  EXPECT_GE(heap_file_bytes(), 4 * mib);
  EXPECT_TRUE(eventually([&] { return heap_file_bytes() == heap.statistics().committed_bytes; }));
  EXPECT_TRUE(is_list(list, 1000));
}

TEST_P(HostStart, AFirstRegionThatIsGivenBackStaysSo) {
  Heap heap(precise("heap=1G,uncommit-delay=1ms"));
  Mutator m(heap);
  make_list(m, 10);
  m.collect();
  EXPECT_TRUE(m.blocking([&] {
    return eventually([&] { return heap.statistics().committed_bytes + heap_file_bytes() == 0; });
  }));
  EXPECT_TRUE(is_list(make_list(m, 1000), 1000));
}

TEST_P(HostStart, TheFirstRegionIsCommittedInFullLongBeforeItIsFull) {
  Heap heap(options("heap=1G"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  make_garbage(m, mib / 2);
  EXPECT_GE(heap_file_bytes(), 2 * mib);
  EXPECT_TRUE(is_list(list, 1000));
}

TEST_P(HostStart, AHeapThatIsThenRefusedThreadsCollectsAndGivesMemoryBack) {
  in_new_process([] {
    Heap heap(precise("heap=64M,uncommit-delay=1ms"));
    refuse({"clone", "clone3"}, EAGAIN);
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 10'000));
    make_garbage(m, 128 * mib);
    m.collect();
    EXPECT_TRUE(m.blocking([] { return eventually([] { return heap_file_bytes() <= 4 * mib; }); }));
    EXPECT_TRUE(is_list(list, 10'000));
  });
}

TEST(HostStartOnce, NodesAreReadFromAListWithGaps) {
  const auto ids_in = [](const char* list) {
    const ScratchFolder root;
    std::filesystem::create_directories(root.path / "sys/devices/system/node");
    std::ofstream(root.path / "sys/devices/system/node/online") << list;
    std::vector<int> ids;
    for (const auto& node : numa::Machine::discover(root.path).nodes) ids.push_back(node.id);
    return ids;
  };
  EXPECT_EQ(ids_in("0-2,5,7-8\n"), (std::vector{0, 1, 2, 5, 7, 8}));
  EXPECT_EQ(ids_in("3\n"), std::vector{3});
  EXPECT_EQ(ids_in(""), std::vector{0});
  EXPECT_EQ(ids_in("none"), std::vector{0});
}

TEST(HostStartOnce, DistancesAndCpusAreReadForEachNode) {
  const ScratchFolder root;
  const auto write = [&](const char* name, const char* text) {
    const std::filesystem::path path = root.path / "sys/devices/system/node" / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  };
  write("online", "1,3-4\n");
  write("node1/distance", "10 21 32\n");
  write("node1/cpulist", "0,4\n");
  write("node3/distance", "21 10 16\n");
  write("node3/cpulist", "1-2,5\n");
  write("node4/cpulist", "\n");
  const numa::Machine machine = numa::Machine::discover(root.path);
  ASSERT_EQ(machine.nodes.size(), 3U);
  EXPECT_EQ(machine.nodes[0].distances, (os::Vector<int>{10, 21, 32}));
  EXPECT_EQ(machine.nodes[1].distances, (os::Vector<int>{21, 10, 16}));
  EXPECT_EQ(machine.nodes[2].distances, (os::Vector<int>{20, 20, 10})) << "when it is not given";
  EXPECT_EQ(machine.node_of_cpu, (os::Vector<int>{1, 3, 3, 1, 1, 3})) << "CPU 3 is offline";
}

}  // namespace
}  // namespace tessera::test
