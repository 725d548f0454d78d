// Heaps in a fake tree of control groups, which this program's `syscall` leads them to.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <fstream>
#include <vector>

#include "tests/runtime/api/guest/plain/scratch_folder.hpp"
#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace {
const std::filesystem::path* fake_proc = nullptr;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" long syscall(long number, ...) noexcept {
  static std::atomic<void*> real = nullptr;  // A static's guard would call this function.
  if (real == nullptr) real = ::dlsym(RTLD_NEXT, "syscall");
  std::array<long, 6> words{};
  std::va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  std::filesystem::path faked;
  if (number == SYS_openat && fake_proc != nullptr) {
    const std::string_view path = reinterpret_cast<const char*>(words[1]);
    if (path == "/proc/self/cgroup" || path == "/proc/self/mountinfo") {
      faked = *fake_proc / path.substr(path.rfind('/') + 1);
      words[1] = reinterpret_cast<long>(faked.c_str());
    }
  }
  return reinterpret_cast<long (*)(long, ...)>(real.load())(number, words[0], words[1], words[2],
                                                            words[3], words[4], words[5]);
}

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostCgroups);

/// Puts the process in the group pod/app, of which `limited` has 256 MiB and one CPU.
class FakeGroups {
 public:
  FakeGroups(bool unified, const char* limited)
      : unified_(unified), group_(folder_.path / limited) {
    std::filesystem::create_directories(folder_.path / "pod/app");
    write(folder_.path / "cgroup", unified ? "0::/pod/app" : "3:cpu,memory:/pod/app");
    write(folder_.path / "mountinfo",
          "30 20 0:26 / " + folder_.path.string() +
              (unified ? " rw - cgroup2 cgroup2 rw" : " rw - cgroup cgroup rw,cpu,memory"));
    write(group_ / (unified ? "memory.max" : "memory.limit_in_bytes"), std::to_string(256 * mib));
    write(group_ / (unified ? "cpu.max" : "cpu.cfs_quota_us"),
          unified ? "100000 100000" : "100000");
    if (!unified) write(group_ / "cpu.cfs_period_us", "100000");
    fake_proc = &folder_.path;
  }
  FakeGroups(const FakeGroups&) = delete;
  FakeGroups& operator=(const FakeGroups&) = delete;
  ~FakeGroups() { fake_proc = nullptr; }

  void set_usage(std::size_t bytes) const {
    write(group_ / (unified_ ? "memory.current" : "memory.usage_in_bytes"), std::to_string(bytes));
  }
  void start_stalling() const { write(group_ / "memory.pressure", "some avg10=35.00 avg60=9.00"); }

 private:
  static void write(const std::filesystem::path& file, const std::string& text) {
    std::ofstream(file) << text << '\n';
  }

  ScratchFolder folder_;
  bool unified_;
  std::filesystem::path group_;
};

TEST_P(HostCgroups, LimitsOnTheGroupOrAnAncestorSizeTheHeapAndTheWorkers) {
  for (const bool unified : {false, true}) {
    for (const char* limited : {"pod", "pod/app"}) {
      const FakeGroups groups(unified, limited);
      const Heap heap(options("heap=auto"));
      EXPECT_EQ(heap.options().heap, 128 * mib);
      EXPECT_EQ(heap.options().workers, 1U);
    }
  }
}

/// Leaves a heap with 64 MiB of garbage, calls `press`, and expects the memory back.
template <class Press>
void expect_memory_back(const Options& options, Press press) {
  Heap heap(options);
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  m.make_array<Field<Node>>(8 * mib);
  ASSERT_GT(heap.statistics().committed_bytes, 64 * mib);
  press();
  EXPECT_TRUE(m.blocking(
      [&] { return eventually([&] { return heap.statistics().committed_bytes < 64 * mib; }); }));
  EXPECT_TRUE(is_list(list, 1000));
}

TEST_P(HostCgroups, AnIdleHeapGivesMemoryBackWhenItsGroupIsNearlyFull) {
  const FakeGroups groups(GetParam() != "parallel", "pod");
  expect_memory_back(precise("heap=200M,uncommit-delay=1h"), [&] { groups.set_usage(256 * mib); });
}

TEST_P(HostCgroups, OrIsStallingForMemory) {
  const FakeGroups groups(true, "pod/app");
  expect_memory_back(precise("heap=200M,uncommit-delay=50ms"), [&] { groups.start_stalling(); });
}

TEST_P(HostCgroups, ABusyHeapWorksInLessRoomUnderPressure) {
  const FakeGroups groups(true, "pod");
  // However little time collections take, this earns more room than the live data takes.
  Heap heap(options("heap=200M,uncommit-delay=50ms,spare=3000%,pause=1min"));
  Mutator m(heap);
  const Ref<Array<char>> live = m.make_array<char>(40 * mib);  // Pinned, and so young for good.
  const auto allocate = [&] {
    for (int i = 0; i < 64; ++i) m.make_array<char>(64 * kib);
  };
  ASSERT_TRUE(eventually([&] {
    allocate();
    return heap.statistics().committed_bytes >= 76 * mib;
  }));
  groups.set_usage(256 * mib);
  std::size_t rounds_within = 0;
  EXPECT_TRUE(eventually([&] {
    allocate();
    rounds_within = heap.statistics().committed_bytes < 76 * mib ? rounds_within + 1 : 0;
    return rounds_within == 50;
  }));
  EXPECT_EQ(live->size(), 40 * mib);
}

}  // namespace
}  // namespace tessera::test
