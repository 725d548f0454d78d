// Threads that wait in the kernel without saying so. One that is never stopped shows as a test that
// never ends.
#pragma once

#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "runtime/api/runtime.hpp"
#include "tessera/tessera.hpp"
#include "tests/support/suite.hpp"

namespace tessera::runtime {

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

inline sigset_t all_signals() {
  sigset_t all;
  ::sigfillset(&all);
  return all;
}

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

}  // namespace tessera::runtime
