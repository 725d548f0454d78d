// The host's own signals, to threads that are stopped in a wait.
#include <poll.h>
#include <sys/signalfd.h>

#include <csetjmp>

#include "os/waits/interruption.hpp"
#include "tests/runtime/threads/sleepers_fixture.hpp"

namespace tessera::runtime {
namespace {

/// Handles SIGUSR1 for a scope.
class HostHandler {
 public:
  explicit HostHandler(void (*handler)(int), int flags = 0) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = flags;
    ::sigaction(SIGUSR1, &action, &before_);
  }
  HostHandler(const HostHandler&) = delete;
  HostHandler& operator=(const HostHandler&) = delete;
  ~HostHandler() { ::sigaction(SIGUSR1, &before_, nullptr); }

 private:
  struct sigaction before_ {};
};

std::atomic<int> signals_taken{0};
void take_signal(int /*signal*/) { ++signals_taken; }

TEST_F(SleepersTest, TheHostsSignalEndsAWaitUnlessItRestartsIt) {
  for (const int flags : {0, SA_RESTART}) {
    const HostHandler handler(take_signal, flags);
    const Channel own;
    signals_taken = 0;
    Sleeper sleeper(heap, [&](Mutator& /*m*/) {
      EXPECT_EQ(own.take(), flags == 0 ? -1 : 1);
      EXPECT_TRUE(flags != 0 || errno == EINTR);
    });
    EXPECT_TRUE(pause(sleeper));
    sleeper.await_blocked();
    ::pthread_kill(sleeper.thread.native_handle(), SIGUSR1);
    if (flags != 0) own.put();
    sleeper.thread.join();
    EXPECT_EQ(signals_taken, 1);
  }
}

TEST_F(SleepersTest, TheHostsSignalIsNotLostBetweenTheTwoHalvesOfAWait) {
  test::in_new_process([&] {
    const HostHandler handler(take_signal);
    os::handle_waits([](os::InterruptedWait& wait) {
      os::system_call(SYS_tgkill, ::getpid(), ::gettid(), SIGUSR1);
      wait.finish();
    });
    signals_taken = 0;
    const Sleeper sleeper(heap, [&](Mutator& /*m*/) {
      EXPECT_EQ(channel.take(), -1);
      EXPECT_EQ(errno, EINTR);
    });
    EXPECT_FALSE(pause(sleeper));
    EXPECT_EQ(signals_taken, 1);
  });
}

TEST_F(SleepersTest, AThreadThatJumpsOutOfAWaitIsRunningAgain) {
  static sigjmp_buf target;
  const HostHandler handler([](int /*signal*/) { ::siglongjmp(target, 1); });
  Sleeper sleeper(heap, [&](Mutator& m) {
    if (sigsetjmp(target, 1) == 0) {
      const auto taken = channel.take();
      ADD_FAILURE() << taken;
    }
    EXPECT_TRUE(m.make_array<char>(1));
  });
  EXPECT_TRUE(pause(sleeper));
  sleeper.await_blocked();
  ::pthread_kill(sleeper.thread.native_handle(), SIGUSR1);
}

TEST_F(SleepersTest, AThreadThatIsCancelledInAWaitIsRunningAgain) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer leaves the frames that a cancellation unwinds poisoned";
#endif
  // The first cancellation in a process replaces the handler.
  for (int round = 0; round < 2; ++round) {
    bool was_running = false;
    Sleeper sleeper(heap, [&](Mutator& /*m*/) {
      const auto note = [](bool* is_running) { *is_running = MutatorThread::current() != nullptr; };
      const std::unique_ptr<bool, decltype(note)> noting(&was_running);
      ADD_FAILURE() << channel.take();
    });
    EXPECT_TRUE(pause(sleeper));
    ::pthread_cancel(sleeper.thread.native_handle());
    sleeper.thread.join();
    EXPECT_TRUE(was_running);
  }
}

TEST_F(SleepersTest, NoneIsStoppedInASignalHandler) {
  static const Channel* shared = nullptr;
  shared = &channel;
  const HostHandler handler([](int /*signal*/) { signals_taken = shared->take() == 1; });
  expect_waited_for([](Mutator& /*m*/) { ::raise(SIGUSR1); }, [&] { channel.put(); });
  EXPECT_EQ(signals_taken, 1);
}

TEST_F(SleepersTest, AThreadThatBlocksEverySignalIsStoppedAndIsGivenNone) {
  const sigset_t all = all_signals();
  const int signals = ::signalfd(-1, &all, 0);
  Sleeper sleeper(heap, [&](Mutator& /*m*/) {
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    signalfd_siginfo first{};
    EXPECT_EQ(::read(signals, &first, sizeof first), static_cast<long>(sizeof first));
    EXPECT_EQ(first.ssi_signo, unsigned{SIGUSR2});
  });
  EXPECT_TRUE(pause(sleeper));
  ::pthread_kill(sleeper.thread.native_handle(), SIGUSR2);
  sleeper.thread.join();
  ::close(signals);
}

TEST_F(SleepersTest, SignalsThatWereMeantForAComputationCutNoSleepShort) {
  const Sleeper sleeper(heap, [](Mutator& /*m*/) {
    const os::Instant start = os::Clock::now();
    const timespec length{0, 50'000'000};
    EXPECT_EQ(::nanosleep(&length, nullptr), 0);
    EXPECT_GE(os::Clock::now() - start, 50ms);
  });
  // Each of the later ones comes just before the rest of the sleep begins, or during it.
  for (int burst = 0; burst < 3; ++burst) {
    EXPECT_TRUE(eventually([&] { return sleeper.is_done || os::blocked_call_of(sleeper.id); }));
    for (int i = 0; i < 3; ++i) os::interrupt_computation(sleeper.id);
  }
}

TEST_F(SleepersTest, AFrameThatAHandlerLeftBehindIsNotTakenForALiveOne) {
  const HostHandler handler(take_signal);
  const auto wait_under_a_buffer = [&]() __attribute__((noinline)) {
    std::array<char, 32 * test::kib> untouched;  // NOLINT(*-member-init): the frame shows through
    sigset_t pipe;
    ::sigemptyset(&pipe);
    ::sigaddset(&pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
    EXPECT_EQ(::read(channel.in(), untouched.data(), 1), 1);
  };
  pause_in(
      [&] {
        ::raise(SIGUSR1);
        wait_under_a_buffer();
      },
      [&] { channel.put(); });
}

}  // namespace
}  // namespace tessera::runtime
