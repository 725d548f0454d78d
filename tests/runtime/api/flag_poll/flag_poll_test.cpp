// Compiled with TESSERA_POLL_FLAG.
#include <atomic>
#include <csignal>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(FlagPoll);

TEST_P(FlagPoll, StopsAThreadWithNoSignalAndNoHandler) {
  in_new_process([] {
    // The kernel ends a process that faults while it blocks SIGSEGV.
    std::signal(SIGSEGV, SIG_DFL);
    sigset_t signals;
    ::sigfillset(&signals);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    Heap heap(options());
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 1000));
    std::atomic<bool> done = false;
    std::thread other([&] {
      Mutator collecting(heap);
      shake(collecting);
      make_garbage(collecting, 32 * mib);
      done = true;
    });
    while (!done) m.poll();
    m.blocking([&] { other.join(); });

    EXPECT_TRUE(is_list(list, 1000));
    EXPECT_GT(heap.statistics().pauses, 3U);
    EXPECT_EQ(std::signal(SIGSEGV, SIG_DFL), SIG_DFL);
    ::pthread_sigmask(SIG_BLOCK, nullptr, &signals);
    EXPECT_EQ(::sigismember(&signals, SIGSEGV), 1);
  });
}

}  // namespace
}  // namespace tessera::test
