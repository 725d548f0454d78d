// A lost wake-up shows here as a test that never ends.
#include <gtest/gtest.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "os/futex.hpp"
#include "os/stacks.hpp"
#include "os/thread.hpp"

namespace tessera::os {
namespace {

using namespace std::chrono_literals;

TEST(Stacks, AThreadsOwnVariablesAreNoPartOfItsStack) {
  std::thread([] {
    static thread_local int own = 0;
    const Range stack = below_thread_locals(stack_of_this_thread());
    EXPECT_TRUE(stack.contains(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))));
    EXPECT_FALSE(stack.contains(reinterpret_cast<std::uintptr_t>(&own)));
  }).join();
}

/// Starts `body`, and returns once it is asleep.
template <class Body>
std::jthread start_sleeper(Body body) {
  std::atomic<pid_t> id{0};
  std::jthread thread([&id, body] {
    id.store(::gettid());
    body();
  });
  const auto in_futex = [&] {
    long call = -1;
    std::uintptr_t address = 0;
    long operation = 0;
    std::ifstream state("/proc/self/task/" + std::to_string(id) + "/syscall");
    state >> call >> std::hex >> address >> operation;
    return call == SYS_futex && operation == FUTEX_WAIT_BITSET_PRIVATE;
  };
  while (id == 0 || !in_futex()) std::this_thread::yield();
  return thread;
}

TEST(Notifier, LosesNoWakeUpWhenNobodySpins) {
  constexpr int threads = 3;
  constexpr int steps = 6000;
  Notifier notifier;
  std::atomic<int> step{0};
  std::vector<int> order;
  std::vector<std::jthread> players;
  players.reserve(threads);
  for (int first = 0; first < threads; ++first) {
    players.emplace_back([&, first] {
      for (int own = first; own < steps; own += threads) {
        notifier.await([&] { return step == own; }, 0ns);
        order.push_back(own);
        ++step;
        notifier.notify_all();
      }
    });
  }
  players.clear();
  EXPECT_EQ(order.size(), std::size_t{steps});
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(Notifier, GivesUpAtItsDeadlineAndLeavesErrnoAlone) {
  Notifier notifier;
  const Instant deadline = Clock::now() + 2ms;
  errno = EDOM;
  const bool met = notifier.await_until([] { return false; }, deadline);
  EXPECT_EQ(errno, EDOM);
  EXPECT_FALSE(met);
  EXPECT_GE(Clock::now(), deadline);
  EXPECT_TRUE(notifier.await_until([] { return true; }, deadline));
}

TEST(FairLock, Excludes) {
  FairLock lock;
  int count = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 500; ++i) {
        const std::scoped_lock held(lock);
        const int before = count;
        if (i % 50 == 0) std::this_thread::yield();
        count = before + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 2000);
}

TEST(FairLock, ServesInOrderOfArrival) {
  FairLock lock;
  std::vector<int> order;
  const auto pass = [&](int who) {
    const std::scoped_lock held(lock);
    order.push_back(who);
  };
  std::vector<std::jthread> waiters;
  waiters.reserve(4);
  lock.lock();
  for (int who = 0; who < 4; ++who) waiters.push_back(start_sleeper([&, who] { pass(who); }));
  lock.unlock();
  pass(4);  // An unfair lock would favour the thread that is awake.
  waiters.clear();
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3, 4}));
}

bool is_blocked(int signal) {
  sigset_t mask;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  return ::sigismember(&mask, signal) == 1;
}

TEST(Thread, IsNamedAndTakesFaultsButNoneOfTheHostsSignals) {
  const bool before = is_blocked(SIGTERM);
  std::array<char, 16> name{};
  {
    const Thread thread("tessera-test", [&] {
      ::pthread_getname_np(::pthread_self(), name.data(), name.size());
      EXPECT_TRUE(is_blocked(SIGTERM));
      EXPECT_FALSE(is_blocked(SIGSEGV));
    });
  }
  EXPECT_STREQ(name.data(), "tessera-test");
  EXPECT_EQ(is_blocked(SIGTERM), before);
}

}  // namespace
}  // namespace tessera::os
