#include <pthread.h>
#include <sys/mman.h>

#include <cfenv>
#include <csignal>
#include <vector>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostSignals);

constexpr std::size_t page_bytes = 4096;

void fault_once() {
  void* const page = ::mmap(nullptr, page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *static_cast<volatile char*>(page) = 1;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void repair(const siginfo_t* info) {
  ::mprotect(info->si_addr, page_bytes, PROT_READ | PROT_WRITE);
}

/// Returns the action that it replaces.
struct sigaction install(void (*handler)(int, siginfo_t*, void*), int flags = 0) {
  struct sigaction action {};
  struct sigaction before {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  ::sigaction(SIGSEGV, &action, &before);
  return before;
}

TEST_P(HostSignals, AHandlerRunsOnItsOwnStackOnlyIfItAskedTo) {
  for (const int flags : {SA_ONSTACK, 0}) {
    in_new_process([&] {
      static std::atomic<int> stack_state = -1;
      static std::array<char, 256 * kib> memory;
      const stack_t stack{memory.data(), 0, memory.size()};
      ASSERT_EQ(::sigaltstack(&stack, nullptr), 0);
      install(
          [](int /*signal*/, siginfo_t* info, void* /*context*/) {
            stack_t now{};
            ::sigaltstack(nullptr, &now);
            stack_state = now.ss_flags;
            repair(info);
          },
          flags);
      Heap heap(options());
      Mutator m(heap);
      trap_polls(heap, m);
      fault_once();
      EXPECT_EQ(stack_state, flags != 0 ? SS_ONSTACK : 0);
    });
  }
}

TEST_P(HostSignals, AHandlerInstalledLaterGetsNoPollsAndMayChainOrBeRemoved) {
  in_new_process([] {
    static std::atomic<int> early_faults = 0;
    static std::atomic<int> late_faults = 0;
    static struct sigaction replaced {};
    install([](int /*signal*/, siginfo_t* info, void* /*context*/) {
      ++early_faults;
      repair(info);
    });
    Heap heap(options());
    Mutator m(heap);
    replaced = install([](int signal, siginfo_t* info, void* context) {
      ++late_faults;
      replaced.sa_sigaction(signal, info, context);
    });
    trap_polls(heap, m);
    EXPECT_EQ(late_faults, 0);
    fault_once();
    EXPECT_EQ(late_faults, 1);
    EXPECT_EQ(early_faults, 1);

    ::sigaction(SIGSEGV, &replaced, nullptr);
    trap_polls(heap, m);
    fault_once();
    EXPECT_EQ(late_faults, 1);
    EXPECT_EQ(early_faults, 2);
  });
}

TEST_P(HostSignals, AHandlerInstalledWhileAPageIsArmedHandsThePollBack) {
  in_new_process([] {
    static std::atomic<int> polls = 0;
    static std::atomic<int> faults = 0;
    Heap heap(options("verify=stress"));  // Its pages are always armed.
    Mutator m(heap);
    install([](int signal, siginfo_t* info, void* context) {
      if (handle_fault(signal, info, context)) {
        ++polls;
      } else {
        ++faults;
        repair(info);
      }
    });
    fault_once();
    m.poll();
    EXPECT_EQ(polls, 1);
    EXPECT_EQ(faults, 1);
    EXPECT_GT(heap.statistics().pauses, 0U);
  });
}

TEST_P(HostSignals, APoolThreadMayBlockEverySignalAgainBetweenTasks) {
  const auto block_all = [] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  };
  Heap heap(options());
  std::thread([&] {
    for (int task = 0; task < 2; ++task) {
      block_all();
      Heap::Enter m(heap);
      trap_polls(heap, m);
      m.blocking(block_all);
      trap_polls(heap, m);
    }
  }).join();
  EXPECT_EQ(heap.statistics().full_collections, 4U);
}

TEST_P(HostSignals, AStormOfSigprofInterruptsNothing) {
  in_new_process([] {
    static std::atomic<int> ticks = 0;
    struct sigaction action {};  // Without SA_RESTART.
    action.sa_handler = [](int /*signal*/) { ++ticks; };
    ::sigaction(SIGPROF, &action, nullptr);
    const std::jthread profiler([target = ::pthread_self()](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(10))) {
        ::pthread_kill(target, SIGPROF);
      }
    });
    while (ticks < 500) {
      Heap heap(options("heap=64M,workers=2,uncommit-delay=1ms,log=/dev/null,verify=on"));
      Mutator m(heap);
      const Local<Node> list(m, make_list(m, 10'000));
      const Local<Array<char>> large(m, m.make_array<char>(6 * mib, 'x'));
      trap_polls(heap, m);
      shake(m);
      ASSERT_TRUE(is_list(list, 10'000));
      ASSERT_EQ(large[6 * mib - 1], 'x');
    }
  });
}

TEST_P(HostSignals, VectorRegistersAndErrnoSurviveTrappedPolls) {
  using Vector [[gnu::vector_size(16)]] = std::uint64_t;
  Heap heap(options());
  Mutator m(heap);
  std::jthread neighbour = keep_collecting(heap);
  Vector a{1, 2};
  Vector b{3, 4};
  std::uint64_t steps = 0;
  while (heap.statistics().pauses < 20) {
    errno = EDOM;
    for (int i = 0; i < 10'000; ++i, ++steps) {
      asm volatile("" : "+x"(a), "+x"(b));
      m.poll();
      asm volatile("" : "+x"(a), "+x"(b));
      a += b;
    }
    ASSERT_EQ(errno, EDOM);
  }
  EXPECT_EQ(a[0], 1 + 3 * steps);
  EXPECT_EQ(a[1], 2 + 4 * steps);
  m.blocking([&] { neighbour = {}; });
}

TEST_P(HostSignals, FloatingPointTrapsAndModesAreSetAsideWhileTheRuntimeWorks) {
  in_new_process([] {
    const Options chosen = options();
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    ::feenableexcept(FE_ALL_EXCEPT);
    const unsigned state = __builtin_ia32_stmxcsr();
    Heap heap(chosen);
    Mutator m(heap);
    make_garbage(m, 40 * mib);
    trap_polls(heap, m);
    shake(m);
    const unsigned after = __builtin_ia32_stmxcsr();
    ::fedisableexcept(FE_ALL_EXCEPT);
    EXPECT_EQ(after, state);
  });
}

}  // namespace
}  // namespace tessera::test
