// What a heap costs before it is used, also in a host that locks all of its memory.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "tests/runtime/api/guest/plain/exercise.hpp"
#include "tests/support/process_memory.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostMemory);

/// Whether this process may lock as many addresses as a heap takes.
bool may_lock() {
  const os::Mapping addresses(std::size_t{1} << 40, os::Access::none);
  return ::syscall(SYS_mlock2, addresses.range().data(), addresses.range().bytes, MLOCK_ONFAULT) ==
             0 ||
         status_bytes("VmLck:") != 0;
}

void lock_all() { ASSERT_EQ(::mlockall(MCL_CURRENT | MCL_FUTURE), 0); }

TEST_P(HostMemory, AnEmptyHeapOfAnySizeCountsAsLittleData) {
  in_new_process([] {
    EXPECT_LT(status_bytes("VmData:"), 16 * mib);  // Static tables.
    const std::size_t before = status_bytes("VmData:");
    Heap heap(options("heap=8G"));
    const Mutator m(heap);
    EXPECT_LT(status_bytes("VmData:") - before, 16 * mib);
  });
}

TEST_P(HostMemory, AnEmptyHeapTakesAFewMiBWhetherItIsLockedBeforeOrAfter) {
  if (!may_lock()) GTEST_SKIP() << "ulimit -l is too low";
  for (const bool locks_first : {true, false}) {
    in_new_process([&] {
      lock_all();
      if (!locks_first) ::munlockall();
      const std::size_t before = status_bytes("VmRSS:");
      Heap heap(options("heap=1G"));
      const Mutator m(heap);
      if (!locks_first) lock_all();
      EXPECT_LT(status_bytes("VmRSS:") - before, 12 * mib);
      EXPECT_LT(status_bytes("VmPTE:"), mib);
    });
  }
}

TEST_P(HostMemory, LockedMemoryIsGivenBackWithItsShareOfTheSideTables) {
  if (!may_lock()) GTEST_SKIP() << "ulimit -l is too low";
  in_new_process([] {
    Heap heap(precise("heap=1G,workers=1,uncommit-delay=1ms"));
    lock_all();
    exercise(heap);
    Mutator m(heap);
    Local<Array<char>> large(m, m.make_array<char>(128 * mib));
    const std::size_t with_tables = status_bytes("RssAnon:");
    large = nullptr;
    m.collect();
    EXPECT_TRUE(m.blocking([&] {
      return eventually([&] {
        return heap_file_bytes() < 8 * mib && status_bytes("RssAnon:") < with_tables - 4 * mib;
      });
    }));
  });
}

struct SideTables {
  /// No other mapping is both kept from children and kept from huge pages.
  SideTables() {
    std::ifstream maps("/proc/self/smaps");
    std::size_t bytes = 0;
    for (std::string line; std::getline(maps, line);) {
      const auto has = [&](const char* flag) { return line.find(flag) != std::string::npos; };
      if (line.starts_with("Size:")) bytes = std::stoul(line.substr(5)) * kib;
      if (!line.starts_with("VmFlags:") || !has(" dc") || !has(" nh")) continue;
      ++mappings;
      if (has(" wr")) writable_bytes += bytes;
    }
  }

  std::size_t mappings = 0;
  std::size_t writable_bytes = 0;
};

TEST_P(HostMemory, SideTablesFollowLargeObjectsWithoutPilingUp) {
  Heap heap(precise("heap=64M,region=256K,workers=1,uncommit-delay=20ms"));
  Mutator m(heap);
  std::vector<Root<Array<Field<Node>>>> kept(23);
  for (std::size_t round = 0; round < 150; ++round) {
    auto& array = kept[round * round % kept.size()] =
        m.make_array<Field<Node>>(40 * kib + round * 7919 % (40 * kib));
    array[array->size() - 1] = m.make<Node>();
  }
  EXPECT_GT(SideTables().mappings, 60U);
  kept.clear();
  m.collect();
  EXPECT_TRUE(m.blocking([] { return eventually([] { return SideTables().mappings <= 60; }); }))
      << SideTables().mappings;
  EXPECT_LT(SideTables().writable_bytes, 5 * mib);  // 3% of the frames and of first fit's area.
}

}  // namespace
}  // namespace tessera::test
