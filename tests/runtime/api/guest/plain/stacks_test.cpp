// Stacks that are unwound or switched under a Mutator.
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <tessera/mutex.hpp>
#include <vector>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostStacks);

TEST_P(HostStacks, AThreadThatIsCancelledInAConditionVariableStillHoldsTheMutex) {
  Heap heap(options());
  Mutex mutex;
  ConditionVariable never;
  bool was_held = false;
  std::thread([&] {
    Mutator m(heap);
    const Lock lock(m, mutex);
    ::pthread_cancel(::pthread_self());
    try {
      never.wait(m, mutex, [] { return false; });
    } catch (...) {
      was_held = !mutex.try_lock();
      throw;
    }
  }).join();
  EXPECT_TRUE(was_held);
}

TEST_P(HostStacks, ACancellationWaitsWhileAThreadsCountersAreClosed) {
  Heap heap(options("counters=task-clock"));
  bool has_detached = false;
  std::thread([&] {
    {
      const Mutator m(heap);
      ::pthread_cancel(::pthread_self());
    }
    has_detached = true;
  }).join();
  EXPECT_TRUE(has_detached);
}

TEST_P(HostStacks, ACancellationWaitsForBlockingAndUnwindsThroughIt) {
  Heap heap(options("workers=2,log=/dev/null"));
  bool reached_blocking = false;
  bool was_whole = false;
  std::thread([&] {
    ::pthread_cancel(::pthread_self());
    { const Heap another(options("log=/dev/null")); }
    Mutator m(heap);
    const Local<Node> list(m, make_list(m, 1000));
    make_garbage(m, 40 * mib);
    shake(m);
    reached_blocking = true;
    try {
      m.blocking(::pause);
    } catch (...) {
      shake(m);
      was_whole = is_list(list, 1000);
      throw;
    }
  }).join();
  EXPECT_TRUE(reached_blocking);
  EXPECT_TRUE(was_whole);
  EXPECT_EQ(heap.statistics().threads, 0U);
}

class Fiber {
 public:
  explicit Fiber(std::function<void(Fiber&)> body) : body_(std::move(body)) {
    ::getcontext(&own_);
    own_.uc_stack = {stack_.data(), 0, stack_.size()};
    own_.uc_link = &resumer_;
    void (*const start)() = [] {
      Fiber& self = *resumed_;
      self.body_(self);
      self.is_done_ = true;
    };
    ::makecontext(&own_, start, 0);
  }

  /// Runs it to its end, on a new thread after each yield.
  void run_on_many_threads() {
    std::vector<std::jthread> threads;  // Joined last, so that no two have the same id.
    for (resumed_ = this; !is_done_;) {
      std::atomic<bool> has_yielded = false;
      threads.emplace_back([&] {
        ::swapcontext(&resumer_, &own_);
        has_yielded = true;
      });
      ASSERT_TRUE(eventually([&] { return has_yielded.load(); }));
    }
  }
  void yield() { ::swapcontext(&own_, &resumer_); }

 private:
  static inline Fiber* resumed_ = nullptr;
  std::function<void(Fiber&)> body_;
  std::vector<char> stack_ = std::vector<char>(256 * kib);
  ucontext_t own_{};
  ucontext_t resumer_{};
  bool is_done_ = false;
};

TEST_P(HostStacks, AFiberKeepsItsRootsFromThreadToThread) {
  Heap heap(options("verify=on"));
  const std::jthread neighbour = keep_collecting(heap);
  Fiber([&](Fiber& fiber) {
    Root<Node> list;
    for (std::size_t value = 1; value <= 10; ++value, fiber.yield()) {
      Heap::Enter m(heap);
      list = m.make<Node>(list, value);
      trap_polls(heap, m);
      EXPECT_TRUE(is_list(list, value));
    }
  }).run_on_many_threads();
}

TEST_P(HostStacks, AFiberThatTakesItsMutatorToAnotherThreadIsNamed) {
  const auto move_while_blocked = [] {
    Heap heap(options());
    Fiber([&](Fiber& fiber) {
      Mutator m(heap);
      m.blocking([&] { fiber.yield(); });
    }).run_on_many_threads();
  };
  EXPECT_EXIT(move_while_blocked(), ::testing::KilledBySignal(SIGABRT), "ended on another thread");
}

}  // namespace
}  // namespace tessera::test
