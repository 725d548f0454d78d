// Threads that wait in the kernel without saying so. One that is never stopped shows here as a test
// that never ends.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <condition_variable>
#include <csetjmp>
#include <functional>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include "os/in_library.hpp"
#include "os/waits/interruption.hpp"
#include "runtime/api/runtime.hpp"
#include "tessera/no_move.hpp"
#include "tessera/tessera.hpp"
#include "tests/support/suite.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;
using test::eventually;

/// A pipe, or a pair of connected sockets.
struct Channel {
  enum class Kind : bool { pipe, socket };

  explicit Channel(Kind kind = Kind::socket) {
    EXPECT_EQ(kind == Kind::pipe ? ::pipe(ends.data())
                                 : ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()),
              0);
    epoll_event event{EPOLLIN, {}};
    EXPECT_EQ(::epoll_ctl(epoll, EPOLL_CTL_ADD, in(), &event), 0);
  }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    for (const int each : {in(), out(), epoll}) ::close(each);
  }

  [[nodiscard]] int in() const { return ends[0]; }
  [[nodiscard]] int out() const { return ends[1]; }
  void put() const { EXPECT_EQ(::write(out(), "x", 1), 1); }
  [[nodiscard]] long take() const {
    char letter = 0;
    return ::read(in(), &letter, 1);
  }
  void set_timeout(std::chrono::microseconds time) const {
    const timeval timeout{time.count() / 1'000'000, time.count() % 1'000'000};
    EXPECT_EQ(::setsockopt(in(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout), 0);
  }

  std::array<int, 2> ends{};
  int epoll = ::epoll_create1(0);
};

/// A call that returns 1 if the channel has input, and 0 once `time` has passed.
struct TimedWait {
  const char* name;
  long (*call)(const Channel& channel, std::chrono::milliseconds time);
};

timespec as_timespec(std::chrono::nanoseconds time) {
  return {time.count() / std::nano::den, time.count() % std::nano::den};
}

sigset_t all_signals() {
  sigset_t all;
  ::sigfillset(&all);
  return all;
}

constexpr std::array waits_for_input{
    TimedWait{"poll",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                pollfd input{channel.in(), POLLIN, 0};
                return ::poll(&input, 1, static_cast<int>(time.count()));
              }},
    TimedWait{"ppoll",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                pollfd input{channel.in(), POLLIN, 0};
                const timespec timeout = as_timespec(time);
                const sigset_t all = all_signals();
                return ::ppoll(&input, 1, &timeout, &all);
              }},
    TimedWait{"select",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                fd_set input{};
                FD_SET(channel.in(), &input);
                timeval timeout{time.count() / 1000, time.count() % 1000 * 1000};
                return ::select(channel.in() + 1, &input, nullptr, nullptr, &timeout);
              }},
    TimedWait{"epoll_wait",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                epoll_event event{};
                return ::epoll_wait(channel.epoll, &event, 1, static_cast<int>(time.count()));
              }},
    TimedWait{"epoll_pwait",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                epoll_event event{};
                return ::epoll_pwait(channel.epoll, &event, 1, static_cast<int>(time.count()),
                                     nullptr);
              }},
    TimedWait{"read",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                channel.set_timeout(time);
                const long bytes = channel.take();
                return bytes < 0 && errno == EAGAIN ? 0 : bytes;
              }},
    TimedWait{"recvfrom",
              [](const Channel& channel, std::chrono::milliseconds time) -> long {
                channel.set_timeout(time);
                char letter = 0;
                const long bytes = ::recvfrom(channel.in(), &letter, 1, 0, nullptr, nullptr);
                return bytes < 0 && errno == EAGAIN ? 0 : bytes;
              }},
};

constexpr std::array waits_for_time{
    TimedWait{"nanosleep",
              [](const Channel& /*channel*/, std::chrono::milliseconds time) -> long {
                const timespec length = as_timespec(time);
                return ::nanosleep(&length, nullptr);
              }},
    TimedWait{"clock_nanosleep",
              [](const Channel& /*channel*/, std::chrono::milliseconds time) -> long {
                const timespec end = as_timespec(os::Clock::now().time_since_epoch() + time);
                return ::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr);
              }},
    TimedWait{"sem_clockwait",
              [](const Channel& /*channel*/, std::chrono::milliseconds time) -> long {
                sem_t never{};
                ::sem_init(&never, 0, 0);
                const timespec end = as_timespec(os::Clock::now().time_since_epoch() + time);
                return ::sem_clockwait(&never, CLOCK_MONOTONIC, &end) + (errno == ETIMEDOUT);
              }},
    TimedWait{"sigtimedwait",
              [](const Channel& /*channel*/, std::chrono::milliseconds time) -> long {
                const timespec length = as_timespec(time);
                const sigset_t all = all_signals();
                return ::sigtimedwait(&all, nullptr, &length) + (errno == EAGAIN);
              }},
};

/// A thread that runs `body` in a heap, and never polls.
struct Sleeper {
  Sleeper(Heap& heap, const std::function<void(Mutator&)>& body)
      : thread([this, &heap, body] {
          Mutator m(heap);
          id = ::gettid();
          record = MutatorThread::current();
          body(m);
          EXPECT_EQ(MutatorThread::current(), record);
          is_done = true;
        }) {
    EXPECT_TRUE(eventually([&] { return record != nullptr; }));
  }

  [[nodiscard]] bool has(std::uint32_t flags) const {
    return (record.load()->flags & flags) == flags;
  }
  [[nodiscard]] bool is_stopped() const {
    return has(MutatorThread::safe | MutatorThread::signalled);
  }
  void await_blocked() const {
    EXPECT_TRUE(eventually([&] { return os::blocked_call_of(id).has_value(); }));
  }

  std::atomic<pid_t> id{0};
  std::atomic<MutatorThread*> record{nullptr};
  std::atomic<bool> is_done{false};
  std::jthread thread;
};

class SleepersTest : public testing::Test {
 protected:
  SleepersTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  /// Returns whether a signal had stopped `sleeper` for it.
  bool pause(const Sleeper& sleeper) {
    const Safepoints::Turn turn = safepoints.take_turn();
    safepoints.stop_all(turn);
    const bool was_stopped = sleeper.is_stopped();
    safepoints.resume_all(turn);
    return was_stopped;
  }

  /// Has `wait` run until a pause has come in it, and ends it by `wake`.
  void pause_in(const std::function<void()>& wait, const std::function<void()>& wake) {
    const Sleeper sleeper(heap, [&](Mutator& /*m*/) { wait(); });
    EXPECT_TRUE(pause(sleeper));
    wake();
  }

  void expect_waited_for(const std::function<void(Mutator&)>& wait,
                         const std::function<void()>& wake) {
    const Sleeper sleeper(heap, wait);
    sleeper.await_blocked();
    EXPECT_FALSE(safepoints.call_roll(safepoints.take_turn(), 30ms));
    wake();
  }

  Heap heap{Options::parse("collector=none,heap=8M")};
  Safepoints& safepoints = Runtime::of(heap).safepoints;
  Channel channel;
};

TEST_F(SleepersTest, TheStandardLibrarysWaitsHoldUpNoPause) {
  std::mutex mutex;
  mutex.lock();
  pause_in([&] { const std::scoped_lock lock(mutex); }, [&] { mutex.unlock(); });

  std::condition_variable condition;
  bool is_set = false;
  const auto set = [&] {
    const std::scoped_lock lock(mutex);
    is_set = true;
    condition.notify_all();
  };
  const auto await_set = [&] {
    std::unique_lock lock(mutex);
    EXPECT_TRUE(condition.wait_for(lock, 1h, [&] { return is_set; }));
  };
  pause_in(await_set, set);

  std::promise<int> promise;
  std::future<int> future = promise.get_future();
  pause_in([&] { EXPECT_EQ(future.get(), 7); }, [&] { promise.set_value(7); });

  std::thread other([&] { EXPECT_EQ(channel.take(), 1); });
  pause_in([&] { other.join(); }, [&] { channel.put(); });

  const int counter = ::eventfd(0, 0);
  eventfd_t count = 0;
  pause_in([&] { ::eventfd_read(counter, &count); }, [&] { ::eventfd_write(counter, 3); });
  EXPECT_EQ(count, 3U);
  ::close(counter);
}

TEST_F(SleepersTest, AWaitForInputEndsWithThatInput) {
  for (const TimedWait& wait : waits_for_input) {
    const Channel own;
    pause_in([&] { EXPECT_EQ(wait.call(own, 1h), 1) << wait.name; }, [&] { own.put(); });
  }
}

TEST_F(SleepersTest, ATimeoutIsNotCutShort) {
  const auto check = [&](const TimedWait& wait) {
    std::atomic<bool> was_stopped{false};
    const Sleeper sleeper(heap, [&](Mutator& /*m*/) {
      while (!was_stopped) {
        const os::Instant start = os::Clock::now();
        EXPECT_EQ(wait.call(channel, 20ms), 0) << wait.name;
        EXPECT_GE(os::Clock::now() - start, 20ms) << wait.name;
      }
    });
    EXPECT_TRUE(pause(sleeper)) << wait.name;
    was_stopped = true;
  };
  std::ranges::for_each(waits_for_input, check);
  std::ranges::for_each(waits_for_time, check);
}

TEST_F(SleepersTest, OneShortSleepAfterAnotherHoldsUpNoPause) {
  std::atomic<bool> is_over{false};
  const auto doze = [&] {
    while (!is_over) EXPECT_EQ(::usleep(500), 0);
  };
  pause_in(doze, [&] { is_over = true; });
}

TEST_F(SleepersTest, AWriteIsNotCutShort) {
  std::vector<int> sent(test::mib / sizeof(int));
  std::iota(sent.begin(), sent.end(), 0);
  char* const begin = reinterpret_cast<char*>(sent.data());
  std::array parts{iovec{begin, 5}, iovec{begin + 5, test::mib / 2}, iovec{begin, 0},
                   iovec{begin + 5 + test::mib / 2, test::mib / 2 - 5}};
  const auto check = [&](Channel::Kind kind, const std::function<long(int)>& send) {
    const Channel own(kind);
    std::vector<int> received(sent.size());
    const auto receive = [&] {
      for (std::size_t done = 0; done < test::mib;)
        done += static_cast<std::size_t>(
            ::read(own.in(), reinterpret_cast<char*>(received.data()) + done, test::mib - done));
    };
    pause_in([&] { EXPECT_EQ(send(own.out()), static_cast<long>(test::mib)); }, receive);
    EXPECT_TRUE(received == sent);
  };
  for (const Channel::Kind kind : {Channel::Kind::pipe, Channel::Kind::socket}) {
    check(kind, [&](int out) { return ::write(out, begin, test::mib); });
    check(kind, [&](int out) { return ::writev(out, parts.data(), parts.size()); });
  }
  check(Channel::Kind::socket, [&](int out) { return ::send(out, begin, test::mib, 0); });
  check(Channel::Kind::socket, [&](int out) {
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    return ::sendmsg(out, &message, MSG_NOSIGNAL);
  });
}

TEST_F(SleepersTest, AReadOfSeveralBytesIsNotCutShort) {
  std::array<char, 2> both{};
  channel.put();
  pause_in([&] { EXPECT_EQ(::recv(channel.in(), both.data(), 2, MSG_WAITALL), 2); },
           [&] { channel.put(); });

  const int least = 2;
  ASSERT_EQ(::setsockopt(channel.in(), SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least), 0);
  channel.put();
  expect_waited_for([&](Mutator& /*m*/) { EXPECT_EQ(::read(channel.in(), both.data(), 2), 2); },
                    [&] { channel.put(); });
}

TEST_F(SleepersTest, ASleeperAnswersARollCallAndHasItsHandshakeDone) {
  const Sleeper sleeper(heap, [&](Mutator& /*m*/) { EXPECT_EQ(channel.take(), 1); });
  EXPECT_TRUE(safepoints.call_roll(safepoints.take_turn(), 1min));
  channel.put();

  const Channel second;
  const Sleeper another(heap, [&](Mutator& /*m*/) { EXPECT_EQ(second.take(), 1); });
  std::thread::id runner;
  safepoints.handshake_all(safepoints.take_turn(), [&](MutatorThread& thread) {
    if (&thread == another.record) runner = std::this_thread::get_id();
  });
  EXPECT_EQ(runner, std::this_thread::get_id());
  second.put();
}

TEST_F(SleepersTest, AWaitThatEndsInAPauseReturnsAfterItAndAfterItsHandshake) {
  bool has_shaken_hands = false;
  const Sleeper sleeper(heap, [&](Mutator& /*m*/) {
    errno = EDOM;
    EXPECT_EQ(channel.take(), 1);
    EXPECT_EQ(errno, EDOM);
    EXPECT_TRUE(has_shaken_hands);
  });
  const auto shake_hands = [&](MutatorThread& /*thread*/) { has_shaken_hands = true; };
  const Safepoints::Turn turn = safepoints.take_turn();
  safepoints.stop_all(turn);
  channel.put();
  EXPECT_TRUE(eventually([&] { return sleeper.has(MutatorThread::waiting); }));
  EXPECT_FALSE(sleeper.is_done);
  safepoints.post_handshake(turn, shake_hands);
  safepoints.resume_all(turn);
  safepoints.await_handshake(turn);
}

TEST_F(SleepersTest, ASleeperIsReleasedIfAThreadThatCannotBeStoppedNeedsItsLock) {
  std::mutex mutex;
  const Sleeper holder(heap, [&](Mutator& /*m*/) {
    const std::scoped_lock lock(mutex);
    EXPECT_EQ(channel.take(), 1);
  });
  EXPECT_TRUE(pause(holder));
  std::atomic<bool> is_unmoving{false};
  const Sleeper needy(heap, [&](Mutator& m) {
    const NoMove unmoving(m);
    is_unmoving = true;
    const std::scoped_lock lock(mutex);
  });
  EXPECT_TRUE(eventually([&] { return is_unmoving.load(); }));
  const std::jthread pauser([&] { EXPECT_FALSE(pause(holder)); });
  EXPECT_TRUE(eventually([&] { return holder.has(MutatorThread::stop); }));
  channel.put();
}

TEST_F(SleepersTest, ASignalThatComesLateDoesNotShowInTheNextCall) {
  for (const TimedWait& wait : waits_for_input) {
    const Channel next;
    std::atomic<bool> has_gone_on{false};
    const Sleeper sleeper(heap, [&](Mutator& /*m*/) {
      EXPECT_EQ(channel.take(), 1);
      has_gone_on = true;
      EXPECT_EQ(wait.call(next, 1h), 1) << wait.name;
    });
    safepoints.breakpoint().set(Sleepers::Point::before_signal);
    std::jthread pauser([&] { EXPECT_TRUE(pause(sleeper)) << wait.name; });
    safepoints.breakpoint().await_held();
    channel.put();
    EXPECT_TRUE(eventually([&] { return has_gone_on.load(); }));
    sleeper.await_blocked();
    safepoints.breakpoint().set(std::nullopt);
    pauser.join();
    next.put();
  }
}

TEST_F(SleepersTest, ASignalThatComesLateStopsNoThreadThatRuns) {
  std::atomic<int> stage{0};
  const Sleeper sleeper(heap, [&](Mutator& /*m*/) {
    EXPECT_EQ(channel.take(), 1);
    for (stage = 1; stage == 1;) {
    }
  });
  safepoints.breakpoint().set(Sleepers::Point::before_signal);
  std::jthread caller([&] {
    while (stage == 0) EXPECT_FALSE(safepoints.call_roll(safepoints.take_turn(), 30ms));
  });
  safepoints.breakpoint().await_held();
  channel.put();
  EXPECT_TRUE(eventually([&] { return stage == 1; }));
  safepoints.breakpoint().set(std::nullopt);
  caller.join();
  EXPECT_FALSE(safepoints.call_roll(safepoints.take_turn(), 30ms));
  stage = 2;
}

TEST_F(SleepersTest, NoneIsStoppedWhereThatIsNotSafe) {
  const auto wait = [&] { EXPECT_EQ(channel.take(), 1); };
  const auto wake = [&] { channel.put(); };
  expect_waited_for([&](Mutator& m) { NoMove{m}, wait(); }, wake);
  expect_waited_for([&](Mutator& /*m*/) { os::InLibrary(), wait(); }, wake);

  const abi::ListRoots none = [](auto... /*arguments*/) {};
  const auto with_callback = [&](Mutator& m) {
    abi::add_root_callback(detail::block_of(m), none, nullptr);
    wait();
    abi::remove_root_callback(detail::block_of(m), none, nullptr);
  };
  expect_waited_for(with_callback, wake);

  // A stream's lock is of the same kind as malloc's.
  std::FILE* const stream = std::fopen("/dev/null", "w");
  ::flockfile(stream);
  expect_waited_for([&](Mutator& /*m*/) { ::flockfile(stream), ::funlockfile(stream); },
                    [&] { ::funlockfile(stream); });
  std::fclose(stream);
}

TEST_F(SleepersTest, NoneIsStoppedUnlessStacksAreScanned) {
  Heap precise(Options::parse("collector=none,heap=8M,stacks=precise"));
  Safepoints& its = Runtime::of(precise).safepoints;
  const Sleeper sleeper(precise, [&](Mutator& /*m*/) { EXPECT_EQ(channel.take(), 1); });
  sleeper.await_blocked();
  EXPECT_FALSE(its.call_roll(its.take_turn(), 30ms));
  EXPECT_FALSE(sleeper.has(MutatorThread::signalled));
  channel.put();
}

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

}  // namespace
}  // namespace tessera::runtime
