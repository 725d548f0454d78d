#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>
#include <system_error>
#include <vector>

#include "tests/runtime/api/guest/plain/exercise.hpp"
#include "tests/support/process_memory.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostLimits);

TEST_P(HostLimits, EverythingRunsInSilenceUnderAFilterLikeDockers) {
  const auto run = [] {
    refuse(
        {"io_uring_setup", "io_uring_enter", "io_uring_register", "userfaultfd", "move_pages",
         "migrate_pages", "mbind", "get_mempolicy", "set_mempolicy", "perf_event_open", "unshare"},
        EPERM);
    refuse({"clone3"}, ENOSYS);
    {
      Heap heap(options(
          "heap=64M,workers=2,uncommit-delay=1ms,log=/dev/null,trace=/dev/null,sampling=on"));
      exercise(heap);
      EXPECT_EQ(heap.statistics().dropped_lines, 0U);
    }
    exit_with_failures();
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "^$");
}

TEST_P(HostLimits, MemoryThatTheKernelWillNotTakeBackStaysCountedAndIsZeroedForItsNextUse) {
  in_new_process([] {
    // As in gVisor.
    refuse({"io_uring_setup"}, ENOSYS);
    refuse({"madvise"}, EINVAL, {{2, SCMP_CMP_EQ, MADV_POPULATE_WRITE, 0}});
    refuse({"madvise"}, ENOSYS, {{2, SCMP_CMP_EQ, MADV_REMOVE, 0}});
    Heap heap(precise("uncommit-delay=1ms"));
    Mutator m(heap);
    std::memset(m.make_array<char>(12 * mib)->data(), 'x', 12 * mib);
    m.collect();
    m.blocking([] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); });
    EXPECT_GE(heap.statistics().committed_bytes, 12 * mib);
    EXPECT_TRUE(eventually([&] { return heap.statistics().committed_bytes == heap_file_bytes(); }));
    EXPECT_EQ(std::memchr(m.make_array<char>(12 * mib)->data(), 'x', 12 * mib), nullptr);
  });
}

TEST_P(HostLimits, ACommitThatFailsMidwayIsNamedAndLeavesTheHeapWhole) {
  in_new_process([] {
    Heap heap(precise("heap=128M,verify=on"));
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 10'000));
    for (const std::size_t offset_bit : {16 * mib, 32 * mib, 64 * mib, 128 * mib}) {
      refuse({"madvise"}, ENOMEM,
             {{0, SCMP_CMP_MASKED_EQ, offset_bit, offset_bit},
              {2, SCMP_CMP_EQ, MADV_POPULATE_WRITE, 0}});
    }
    EXPECT_TRUE(
        throws_naming<OutOfMemory>("kernel refused", [&] { m.make_array<char>(32 * mib); }));
    EXPECT_TRUE(throws_naming<OutOfMemory>("kernel refused", [&] { make_list(m, mib); }));
    make_garbage(m, 64 * mib);
    EXPECT_TRUE(is_list(list, 10'000));
  });
}

void set_limit(int resource, std::size_t value) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  limit.rlim_cur = value;
  ASSERT_EQ(::setrlimit(resource, &limit), 0);
}

TEST_P(HostLimits, TheDefaultSizeFitsResourceLimitsAndOneThatDoesNotIsNamed) {
  struct Limit {
    int resource;
    std::size_t value;
    const char* name;
  };
  for (const Limit limit :
       {Limit{RLIMIT_AS, 2048 * mib, "ulimit -v"}, {RLIMIT_FSIZE, 40 * mib, "ulimit -f"}}) {
    in_new_process([&] {
      set_limit(limit.resource, limit.value);
      EXPECT_TRUE(throws_naming<std::system_error>(limit.name, [] { Heap(options("heap=1G")); }));
      Heap heap(options("heap=auto,uncommit-delay=1ms"));
      exercise(heap);
    });
  }
}

TEST_P(HostLimits, RunningOutOfDescriptorsOrDataIsNamed) {
  in_new_process([] {
    Heap heap(options("uncommit-delay=1ms"));
    set_limit(RLIMIT_NOFILE, 0);
    EXPECT_TRUE(throws_naming<std::system_error>("open files", [] { const Heap next(options()); }));
    exercise(heap);
    set_limit(RLIMIT_NOFILE, 256);
    set_limit(RLIMIT_DATA, mib);
    EXPECT_TRUE(throws_naming<std::exception>("see ulimit -", [] { const Heap next(options()); }));
  });
}

TEST_P(HostLimits, SideTablesThatPassTheDataLimitLeaveTheHeapWhole) {
  in_new_process([] {
    Heap heap(options("heap=1G,workers=1"));
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 10'000));
    shake(m);
    set_limit(RLIMIT_DATA, status_bytes("VmData:"));
    EXPECT_THROW(m.make_array<char>(64 * mib), std::bad_alloc);
    set_limit(RLIMIT_DATA, RLIM_INFINITY);
    EXPECT_EQ(m.make_array<char>(64 * mib)->size(), 64 * mib);
    shake(m);
    EXPECT_TRUE(is_list(list, 10'000));
  });
}

/// Takes all the mappings that the process may have, until it is destroyed.
class MappingHog {
 public:
  explicit MappingHog(std::size_t limit)
      : bytes_(2 * limit * page),
        memory_(static_cast<char*>(
            ::mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    while (::mprotect(memory_ + end_ + page, page, PROT_READ) == 0) end_ += 2 * page;
  }
  MappingHog(const MappingHog&) = delete;
  MappingHog& operator=(const MappingHog&) = delete;
  ~MappingHog() { ::munmap(memory_, bytes_); }

  void spare_two() { ::mprotect(memory_ + (end_ -= 2 * page) + page, page, PROT_NONE); }

 private:
  static constexpr std::size_t page = 4096;
  std::size_t bytes_;
  char* memory_;
  std::size_t end_ = 0;
};

TEST_P(HostLimits, WithFewMappingsLeftItWorksOrNamesTheLimit) {
  std::size_t limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  if (limit > mib) GTEST_SKIP() << "vm.max_map_count is too high to reach";
  in_new_process([&] {
    Heap heap(options("heap=64M,region=256K,workers=3,uncommit-delay=1ms"));
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 20'000));
    std::jthread poller([&](const std::stop_token& stop) {
      for (Mutator own(heap); !stop.stop_requested(); std::this_thread::yield()) own.poll();
    });
    ASSERT_TRUE(
        m.blocking([&] { return eventually([&] { return heap.statistics().threads == 2; }); }));
    int refusals = 0;
    const auto attempt = [&](auto action) {
      try {
        action();
      } catch (const std::exception& error) {
        ++refusals;
        EXPECT_NE(std::string_view(error.what()).find("max_map_count"), std::string::npos)
            << error.what();
      }
    };
    {
      MappingHog hog(limit);
      for (int round = 0; round < 12; ++round, hog.spare_two()) {
        attempt([&] { m.make_array<char>(mib); });
        attempt([&] { shake(m); });
        attempt([&] { const Heap another(options()); });
        ASSERT_TRUE(is_list(list, 20'000));
      }
    }
    EXPECT_GT(refusals, 0);
    m.blocking([&] { poller = {}; });
    exercise(heap);
  });
}

std::size_t heap_mappings() {
  std::ifstream maps("/proc/self/maps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:tessera") != std::string::npos) ++count;
  }
  return count;
}

TEST_P(HostLimits, MappingsStayBoundedUnderChurnAndMergeAgainAfterIt) {
  constexpr std::size_t regions = 128;
  constexpr std::size_t views = 5;
  Heap heap(precise("heap=8M,region=64K,uncommit-delay=1ms"));
  Mutator m(heap);
  std::mt19937 random(1);
  std::vector<Root<Array<char>>> kept(12);
  for (int round = 0; round < 1000; ++round) {
    kept[random() % kept.size()] = m.make_array<char>(random() % (400 * kib));
    if (round % 50 == 0) {
      ASSERT_LE(heap_mappings(), views * 3 * regions);
    }
  }
  kept.clear();
  m.collect();
  EXPECT_TRUE(
      m.blocking([&] { return eventually([&] { return heap_mappings() <= 3 * views + 1; }); }));
}

}  // namespace
}  // namespace tessera::test
