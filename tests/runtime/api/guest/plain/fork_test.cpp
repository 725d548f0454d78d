#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <optional>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostFork);

int status_of(pid_t child) {
  int status = -1;
  EXPECT_EQ(::waitpid(child, &status, 0), child);
  return status;
}

TEST_P(HostFork, AChildThatTouchesTheHeapIsToldAndChangesNothing) {
  GTEST_FLAG_SET(death_test_style, "fast");  // A plain fork.
  Heap heap(options());
  Mutator m(heap);
  const Root<Node> list(m, make_list(m, 100));
  const Pin pin(m, m.make_array<char>(100, 'x'));
  volatile std::size_t& first_value = list->value;
  const std::initializer_list<std::function<void()>> touches{
      [&] { first_value = 0; },
      [&] { *static_cast<volatile std::byte*>(pin.bytes().data()) = {}; },
      [&] { list->value = 0; },
      [&] { m.make<Node>(); },
      [&] { m.collect(); },
      [&] { const Mutator another(heap); },
      [&] { static_cast<void>(heap.statistics()); },
      [&] {
        Heap own(options());
        const Mutator in_own(own);
        first_value = 0;
      },
  };
  for (const auto& touch : touches) {
    EXPECT_EXIT(touch(), ::testing::KilledBySignal(SIGABRT), "forked child used its parent's heap");
  }
  shake(m);
  EXPECT_TRUE(is_list(list, 100));
  EXPECT_EQ(pin.bytes()[0], std::byte{'x'});
}

/// A type that the child is the first to register.
struct ChildsOwn {
  int value;
};

TEST_P(HostFork, AChildMadeDuringCollectionsEndsItsScopesMakesAHeapAndExits) {
  std::optional<Heap> heap(std::in_place, options("workers=2,log=/dev/null"));
  std::jthread neighbour = keep_collecting(*heap);
  for (int round = 0; round < 20; ++round) {
    pid_t child = -1;
    {
      const Heap::Subscription subscription = heap->listen([](const Event& /*event*/) {});
      Mutator m(*heap);
      const Root<Node> list(m, make_list(m, 100));
      const Pin pin(m, m.make_array<char>(100));
      std::fflush(nullptr);
      child = round % 2 == 0 ? ::fork() : m.blocking(::fork);
    }
    if (child != 0) {
      ASSERT_EQ(status_of(child), 0);
      continue;
    }
    heap.reset();
    Heap own(options("workers=2"));
    Mutator m(own);
    const Local<Node> list(m, make_list(m, 1000));
    trap_polls(own, m);
    const bool works = m.make<ChildsOwn>(3)->value == 3 && is_list(list, 1000);
    std::exit(works ? 0 : 1);  // NOLINT(concurrency-mt-unsafe): one thread exits
  }
}

TEST_P(HostFork, ProgramsStartDuringCollectionsAndInheritNothingOfTheHeaps) {
  Heap heap(options("workers=2,uncommit-delay=1ms"));
  Mutator m(heap);
  std::jthread neighbour = keep_collecting(heap);
  const Local<Node> list(m, make_list(m, 1000));
  std::string shell = "sh";
  std::string flag = "-c";
  std::string script = "ls -l /proc/self/fd | grep -qE 'memfd:tessera|io_uring' || exit 5";
  const std::array<char*, 4> arguments{shell.data(), flag.data(), script.data(), nullptr};
  const auto start_both = [&] {
    // NOLINTNEXTLINE(concurrency-mt-unsafe,cert-env33-c): the call under test
    EXPECT_EQ(std::system(script.c_str()), 5 << 8);
    pid_t child = -1;
    ASSERT_EQ(::posix_spawnp(&child, "sh", nullptr, nullptr, arguments.data(), environ), 0);
    EXPECT_EQ(status_of(child), 5 << 8);
  };
  for (int round = 0; round < 3 || heap.statistics().pauses < 20; ++round) {
    start_both();
    m.blocking(start_both);
  }
  EXPECT_TRUE(is_list(list, 1000));
  m.blocking([&] { neighbour = {}; });
}

}  // namespace
}  // namespace tessera::test
