// A heap is a guest in its process.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Host);

std::ptrdiff_t entries_in(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

std::size_t mappings(std::string_view name) {
  std::ifstream maps("/proc/self/maps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find(name) != std::string::npos ? 1U : 0U;
  return count;
}

/// Starts every thread and opens every file that a heap can have.
void use_a_heap(const Options& options) {
  Heap heap(options);
  const Heap::Subscription subscription = heap.listen([](const Event& /*event*/) {});
  Heap::Enter m(heap);
  const Root<Node> list(m, make_list(m, 1000));
  const Pin pin(m, m.make_array<char>(mib));
  // Made by another thread, so that no stale word here keeps it alive.
  std::size_t committed = 0;
  const auto make_large = [&] {
    Mutator other(heap);
    const Local<Array<char>> large(other, other.make_array<char>(4 * mib));
    committed = heap.statistics().committed_bytes;  // A concurrent cycle may soon free it.
  };
  m.blocking([&] { std::thread(make_large).join(); });
  m.collect();
  EXPECT_TRUE(eventually([&] { return heap.statistics().committed_bytes < committed; }));
  EXPECT_GT(mappings("memfd:tessera"), 0U);
}

TEST_P(Host, ADestroyedHeapLeavesNoMappingFileThreadOrMetadata) {
  const Options chosen = options("workers=3,uncommit-delay=1ms");
  const Heap observer(Options::parse("collector=none,heap=1M"));
  const std::size_t views = mappings("memfd:tessera");
  const auto files = entries_in("/proc/self/fd");
  const auto threads = entries_in("/proc/self/task");
  // The allocators, the table of types and the cache of thread stacks keep what they first take.
  use_a_heap(chosen);
  const std::size_t all_mappings = mappings("");
  const std::size_t metadata = observer.statistics().metadata_bytes;

  constexpr std::size_t heaps = 16;
  for (std::size_t i = 0; i < heaps; ++i) use_a_heap(chosen);
  EXPECT_EQ(mappings("memfd:tessera"), views);
  EXPECT_EQ(entries_in("/proc/self/fd"), files);
  EXPECT_EQ(observer.statistics().metadata_bytes, metadata);
  // A joined thread is listed for a moment longer.
  EXPECT_TRUE(eventually([&] { return entries_in("/proc/self/task") <= threads; }));
  // A sanitizer maps memory of its own for each thread.
  if (!sanitized) {
    EXPECT_LT(mappings(""), all_mappings + heaps);
  }
}

TEST_P(Host, AForkedChildHasNoViewsAndMayDestroyTheHeap) {
  std::optional<Heap> heap(std::in_place, options());
  Root<Node> list;
  Root<Array<char>> large;
  {
    Mutator m(*heap);
    list = make_list(m, 1000);
    large = m.make_array<char>(2 * mib, 'x');
    shake(m);
  }
  const pid_t child = ::fork();
  if (child == 0) {
    heap.reset();
    ::_exit(mappings("memfd:tessera") == 0 ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);

  Mutator m(*heap);
  shake(m);
  EXPECT_TRUE(is_list(list, 1000));
  EXPECT_EQ(large[2 * mib - 1], 'x');
}

TEST_P(Host, KeepsItsOwnMalloc) {
  const auto library_of = [](auto* function) {
    Dl_info info{};
    EXPECT_NE(::dladdr(reinterpret_cast<void*>(function), &info), 0);
    return std::filesystem::path(info.dli_fname).filename().string();
  };
  const std::string_view c_library = sanitized ? "san.so" : "libc.so";
  const std::string_view cpp_library = sanitized ? "san.so" : "libstdc++.so";
  EXPECT_NE(library_of(&::malloc).find(c_library), std::string::npos);
  EXPECT_NE(library_of(static_cast<void* (*)(std::size_t)>(&::operator new)).find(cpp_library),
            std::string::npos);

  Heap heap(options());
  Mutator m(heap);
  std::vector<Root<Node>> roots(200'000);
  const auto host_bytes = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  const std::size_t host_before = host_bytes();
  const std::size_t metadata_before = heap.statistics().metadata_bytes;
  for (Root<Node>& root : roots) root = m.make<Node>();
  EXPECT_GT(heap.statistics().metadata_bytes, metadata_before + mib);
  EXPECT_LT(host_bytes(), host_before + 64 * kib);
}

constexpr std::size_t page_bytes = 4096;

volatile char* forbidden_page() {
  return static_cast<char*>(
      ::mmap(nullptr, page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

TEST_P(Host, ItsHandlerGetsRealFaultsAndNoPolls) {
  in_new_process([] {
    static std::atomic<int> faults = 0;
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int /*signal*/, siginfo_t* info, void* /*context*/) {
      ++faults;
      ::mprotect(info->si_addr, page_bytes, PROT_READ | PROT_WRITE);
    };
    ::sigaction(SIGSEGV, &action, nullptr);

    Heap heap(options());
    Mutator m(heap);
    trap_polls(heap, m);
    EXPECT_EQ(faults, 0);
    *forbidden_page() = 1;
    m.blocking([] { *forbidden_page() = 1; });
    trap_polls(heap, m);
    EXPECT_EQ(faults, 2);
  });
}

TEST_P(Host, WithNoHandlerARealFaultEndsTheProcess) {
  const auto fault = [] {
    std::signal(SIGSEGV, SIG_DFL);
    Heap heap(options());
    const Mutator m(heap);
    *forbidden_page() = 1;
  };
  EXPECT_EXIT(fault(), ::testing::KilledBySignal(SIGSEGV), "");
}

TEST_P(Host, AThreadThatBlocksEverySignalCanStillPoll) {
  in_new_process([] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    Heap heap(options());
    Mutator m(heap);
    trap_polls(heap, m);
    EXPECT_EQ(heap.statistics().full_collections, 1U);
  });
}

}  // namespace
}  // namespace tessera::test
