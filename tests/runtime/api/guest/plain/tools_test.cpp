// A heap under the host's debugging tools.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tests/runtime/api/guest/plain/scratch_folder.hpp"
#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostTools);

using ::testing::ExitedWithCode;

template <class... Arguments>
void run_program(const char* program, Arguments... arguments) {
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  ::execlp(program, program, arguments..., nullptr);
  std::perror(program);
}

TEST_P(HostTools, AddressSanitizerSeesRealFaultsAndNoPollsOrLeaks) {
  const std::string chosen = to_string(options("log=/dev/null"));
  EXPECT_EXIT(run_program(TESSERA_ASAN_HOST, chosen.c_str()), ExitedWithCode(0), "^polled\n$");
  EXPECT_EXIT(run_program(TESSERA_ASAN_HOST, chosen.c_str(), "fault"), ExitedWithCode(1),
              "polled.*AddressSanitizer: SEGV.*real_fault");
}

TEST_P(HostTools, TheGdbScriptStopsOnlyAtARealFault) {
  const std::string chosen = to_string(options());
  EXPECT_EXIT(run_program("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x",
                          TESSERA_GDB_SCRIPT, "-ex", "run", "-ex", "backtrace 1", "--args",
                          TESSERA_ASAN_HOST, chosen.c_str(), "fault"),
              ExitedWithCode(0), "polled.*signal SIGSEGV.*#0 [^\n]*real_fault");
}

TEST_P(HostTools, AnOddlyBuiltProgramExitsCleanlyWhateverItsMallocIsTold) {
  const std::string chosen = to_string(options());
  EXPECT_EXIT(run_program("env", "MALLOC_CONF=stats_print:true,abort_conf:true,unknown:1",
                          TESSERA_ODD_HOST, chosen.c_str()),
              ExitedWithCode(0), "^polled\n$");
}

TEST(HostMalloc, IsNotStoppedInAWaitForItsOwnMutex) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_program(TESSERA_MALLOC_HOST), ExitedWithCode(0), "^stopped\nawaited\n$");
}

TEST_P(HostTools, ALoopOfPollsStopsUnderValgrind) {
  const std::string chosen = to_string(options("watchdog=5min"));
  EXPECT_EXIT(run_program("timeout", "60", "valgrind", "-q", "--tool=none", TESSERA_ODD_HOST,
                          chosen.c_str()),
              ExitedWithCode(0), "^polled\n$");
}

/// How much of the heaps' memfds the kernel would put in a core dump.
std::size_t dumped_heap_bytes() {
  std::ifstream maps("/proc/self/smaps");
  std::size_t total = 0;
  std::size_t bytes = 0;
  bool is_heap = false;
  for (std::string line; std::getline(maps, line);) {
    is_heap |= line.find("memfd:tessera") != std::string::npos;
    if (line.starts_with("Size:")) bytes = std::stoul(line.substr(5)) * kib;
    if (!line.starts_with("VmFlags:")) continue;
    if (std::exchange(is_heap, false) && line.find(" dd") == std::string::npos) total += bytes;
  }
  return total;
}

TEST_P(HostTools, WhatIsCommittedIsMarkedForACoreDumpOnce) {
  Heap heap(options("heap=1G,uncommit-delay=1h"));
  Mutator m(heap);
  const auto is_once = [&] { return dumped_heap_bytes() == heap.statistics().committed_bytes; };
  Local<Array<char>> large(m, m.make_array<char>(9 * mib));
  shake(m);
  EXPECT_TRUE(m.blocking([&] { return eventually(is_once); }));
  large = nullptr;
  shake(m);
  EXPECT_TRUE(m.blocking([&] { return eventually(is_once); }));
}

TEST_P(HostTools, ARealFaultDumpsACoreTheSizeOfWhatIsCommitted) {
  std::string pattern;
  std::getline(std::ifstream("/proc/sys/kernel/core_pattern"), pattern);
  rlimit limit{};
  ::getrlimit(RLIMIT_CORE, &limit);
  if (pattern.find_first_of("|/@") != std::string::npos || limit.rlim_max < 1024 * mib) {
    GTEST_SKIP() << "this machine does not write core dumps to the working folder";
  }
  const ScratchFolder folder;
  const pid_t child = ::fork();
  if (child == 0) {
    std::filesystem::current_path(folder.path);
    limit.rlim_cur = 1024 * mib;
    ::setrlimit(RLIMIT_CORE, &limit);
    Heap heap(options("heap=16G,workers=2"));
    Mutator m(heap);
    const Local<Array<char>> large(m, m.make_array<char>(32 * mib));
    std::memset(large->data(), 'x', large->size());
    trap_polls(heap, m);
    const volatile std::uintptr_t nowhere = 4096;
    *reinterpret_cast<volatile int*>(nowhere) = 1;
    std::_Exit(0);
  }
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(WTERMSIG(status), SIGSEGV);
  ASSERT_TRUE(WCOREDUMP(status));

  const std::filesystem::path core = *std::filesystem::directory_iterator(folder.path);
  // Most of this is holes, for the threads' stacks and the allocators' reserves.
  EXPECT_LT(std::filesystem::file_size(core), 512 * mib);
  std::ifstream file(core, std::ios::binary);
  const std::string filled(4096, 'x');
  std::size_t found = 0;
  for (std::string page = filled; file.read(page.data(), std::ssize(page));) {
    if (page == filled) found += page.size();
  }
  EXPECT_GT(found, 31 * mib);
  EXPECT_LE(found, 32 * mib);
}

}  // namespace
}  // namespace tessera::test
