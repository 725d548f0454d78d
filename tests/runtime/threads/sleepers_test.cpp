// Which waits a thread is stopped in, and what they then return.
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/select.h>

#include <condition_variable>
#include <future>

#include "os/in_library.hpp"
#include "tessera/no_move.hpp"
#include "tests/runtime/threads/sleepers_fixture.hpp"

namespace tessera::runtime {
namespace {

/// A call that returns 1 if the channel has input, and 0 once `time` has passed.
struct TimedWait {
  const char* name;
  long (*call)(const Channel& channel, std::chrono::milliseconds time);
};

timespec as_timespec(std::chrono::nanoseconds time) {
  return {time.count() / std::nano::den, time.count() % std::nano::den};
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

}  // namespace
}  // namespace tessera::runtime
