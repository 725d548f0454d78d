#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostExit);

enum class Exiter : std::uint8_t { running, blocked, unattached, listener };

/// Everything is static, so `exit` destroys it under the threads that use it.
[[noreturn]] void exit_during_collections(const Options& options, Exiter who) {
  // NOLINTBEGIN(concurrency-mt-unsafe): one thread exits
  static Heap heap(options);
  static Root<Node> list;
  static const Heap::Subscription subscription = heap.listen([who](const Event& /*event*/) {
    if (who == Exiter::listener && heap.statistics().pauses > 5) std::exit(7);
  });
  static Mutator main_mutator(heap);
  list = make_list(main_mutator, 1000);
  const std::jthread first = keep_collecting(heap);
  const std::jthread second = keep_collecting(heap);
  const std::jthread exiter([who] {
    if (!eventually([] { return heap.statistics().pauses > 5; })) std::abort();
    while (who == Exiter::listener) ::pause();
    if (who == Exiter::unattached) std::exit(7);
    Mutator m(heap);
    if (who == Exiter::blocked) m.blocking([] { std::exit(7); });
    std::exit(7);
  });
  // NOLINTEND(concurrency-mt-unsafe)
  for (;;) main_mutator.blocking(::pause);
}

TEST_P(HostExit, FromAnyThreadDuringACollectionKeepsItsStatusAndEndsTheLog) {
  // A death test's child starts the program again, so it learns the name from its environment.
  const std::string fresh = ::testing::TempDir() + "tessera-exit-" + std::to_string(::getpid());
  ::setenv("TESSERA_TEST_LOG", fresh.c_str(), 0);           // NOLINT(concurrency-mt-unsafe)
  const std::string log = std::getenv("TESSERA_TEST_LOG");  // NOLINT(concurrency-mt-unsafe)
  for (const Exiter who :
       {Exiter::running, Exiter::blocked, Exiter::unattached, Exiter::listener}) {
    EXPECT_EXIT(exit_during_collections(options("workers=2,log=" + log), who),
                ::testing::ExitedWithCode(7), "^$");
    std::ifstream file(log);
    EXPECT_THAT(std::string(std::istreambuf_iterator(file), {}),
                ::testing::HasSubstr("gc,heap,exit"));
    std::filesystem::remove(log);
  }
}

}  // namespace
}  // namespace tessera::test
