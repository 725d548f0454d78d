#include <gmock/gmock.h>
#include <pthread.h>
#include <unistd.h>

#include <coroutine>
#include <latch>
#include <optional>
#include <vector>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostThreads);

TEST_P(HostThreads, UseWhileBlockedOrDetachedIsNamedInAnyBuild) {
  const auto expect_named = [](const char* cause, void (*mistake)(Heap&, Mutator&)) {
    const auto run = [&] {
      Heap heap(options());
      Mutator m(heap);
      m.make<Node>();  // So that the next one could take the fast path.
      mistake(heap, m);
    };
    EXPECT_EXIT(run(), ::testing::KilledBySignal(SIGABRT), cause);
  };
  expect_named("while blocked", [](Heap&, Mutator& m) { m.blocking([&] { m.make<Node>(); }); });
  expect_named("while blocked", [](Heap&, Mutator& m) { m.blocking([&] { m.blocking([] {}); }); });
  expect_named("has no Mutator", [](Heap&, Mutator& m) {
    const Root<Node> node(m, m.make<Node>());
    std::thread([&] { node->value = 1; }).join();
  });
  expect_named("off its own thread",
               [](Heap&, Mutator& m) { std::thread([&] { m.collect(); }).join(); });
  expect_named("destroyed off its own thread", [](Heap& heap, Mutator&) {
    std::optional<Mutator> nested(std::in_place, heap);
    std::thread([&] { nested.reset(); }).join();
  });
  expect_named("outlived it", [](Heap& heap, Mutator& m) {
    std::optional<Mutator> nested;
    m.blocking([&] { nested.emplace(heap); });
  });
}

TEST_P(HostThreads, ThousandsComeAndGoDuringCollections) {
  constexpr std::ptrdiff_t count = sanitized ? 100 : 2000;
  Heap heap(options("heap=64M"));
  std::latch all_attached(count);
  const auto work = [&](Mutator& m) {
    const Local<Node> list(m, make_list(m, 50));
    m.blocking([&] { all_attached.arrive_and_wait(); });
    EXPECT_TRUE(is_list(list, 50));
  };
  const auto visit = [&](std::ptrdiff_t way) {
    alignas(Mutator) std::array<std::byte, sizeof(Mutator)> room{};
    if (way == 0) return work(*new (room.data()) Mutator(heap));  // The thread exits in its scope.
    if (way == 1) {
      Heap::Enter m(heap);
      return work(m);
    }
    { const Mutator first_time(heap); }
    const Mutator outer(heap);
    Mutator inner(heap);
    work(inner);
  };
  {
    const std::jthread pacer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
        Mutator(heap).collect(Collection::young);
      }
    });
    std::vector<std::jthread> threads;
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      if (i == count / 2) {
        EXPECT_TRUE(eventually([&] { return heap.statistics().pauses != 0; }));
      }
      threads.emplace_back(visit, i % 3);
    }
  }
  EXPECT_EQ(heap.statistics().threads, 0U);
  EXPECT_TRUE(Mutator(heap).census().empty());
}

struct Job {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Job get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::abort(); }
  };
  std::coroutine_handle<> handle;
};

Job grow_list(Heap& heap, std::size_t length, bool& is_whole) {
  Root<Node> list;
  for (std::size_t value = 1; value <= length; ++value) {
    {
      Heap::Enter m(heap);
      list = m.make<Node>(list, value);
      m.collect(Collection::young);
      is_whole = is_list(list, value);
    }
    co_await std::suspend_always();
  }
}

TEST_P(HostThreads, ACoroutineKeepsItsRootsFromThreadToThread) {
  Heap heap(options("verify=on"));
  const std::jthread neighbour = keep_collecting(heap);
  bool is_whole = false;
  const Job job = grow_list(heap, 10, is_whole);
  while (!job.handle.done()) std::thread([&] { job.handle.resume(); }).join();
  job.handle.destroy();
  EXPECT_TRUE(is_whole);
}

[[gnu::noinline]] void spin_without_polling(std::atomic<int>& stage) {
  for (stage = 1; stage == 1;) {
  }
}

/// What the watchdog says while `stall` keeps a collection waiting, until `stage` is 2. The thread
/// sets that to 1 when it is ready.
template <class Stall>
std::string watchdog_report(const Options& options, Stall stall) {
  std::array<int, 2> pipe{};
  EXPECT_EQ(::pipe(pipe.data()), 0);
  const int standard_error = ::dup(STDERR_FILENO);
  ::dup2(pipe[1], STDERR_FILENO);

  Heap heap(options);
  std::atomic<int> stage = 0;
  const std::jthread culprit([&] {
    ::pthread_setname_np(::pthread_self(), "culprit\x1b");
    const Mutator m(heap);
    stall(stage);
  });
  EXPECT_TRUE(eventually([&] { return stage == 1; }));
  const std::jthread victim([&] { Mutator(heap).collect(); });
  std::string line;
  for (char letter = 0; ::read(pipe[0], &letter, 1) == 1 && letter != '\n';) line += letter;
  stage = 2;
  ::dup2(standard_error, STDERR_FILENO);
  return line;
}

TEST_P(HostThreads, TheWatchdogNamesOneThatNeverPollsAndWhereItIs) {
  using ::testing::AllOf, ::testing::HasSubstr;
  in_new_process([] {
    EXPECT_THAT(watchdog_report(options("watchdog=20ms"), spin_without_polling),
                AllOf(HasSubstr("thread 'culprit?'"), HasSubstr("spin_without_polling"),
                      HasSubstr("it must poll")));
  });
}

}  // namespace
}  // namespace tessera::test
