// Room for Locals is opened as it is needed.
#include <tessera/tessera.h>

#include <csignal>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(HostLocals);

void keep_a_million(const Options& options, bool polls_page) {
  Heap heap(options);
  tessera_scope scope;
  ASSERT_EQ(tessera_detail_enter(reinterpret_cast<tessera_heap*>(&heap), &scope, polls_page),
            TESSERA_OK);
  tessera_layout layout{};
  layout.name = "Number";
  layout.bytes = sizeof(int);
  const tessera_ref number = tessera_new(scope.mutator, tessera_define(&layout));
  *static_cast<int*>(tessera_data(number)) = 7;
  tessera_ref* const first = tessera_push(scope.mutator, 0);
  errno = EDOM;
  for (int i = 0; i < 1'000'000; ++i) tessera_push(scope.mutator, 0);
  EXPECT_EQ(errno, EDOM);
  const tessera_ref* const last = tessera_push(scope.mutator, number);
  tessera_collect(scope.mutator, true);
  EXPECT_EQ(*static_cast<int*>(tessera_data(*last)), 7);
  tessera_pop(scope.mutator, first);
  tessera_leave(scope);
}

TEST_P(HostLocals, AThreadThatPollsAPageCanHaveAMillion) { keep_a_million(options(), true); }

TEST_P(HostLocals, AThreadThatPollsAFlagNeedsNoHandlerForThem) {
  in_new_process([] {
    std::signal(SIGSEGV, SIG_DFL);
    keep_a_million(options(), false);
    EXPECT_EQ(std::signal(SIGSEGV, SIG_DFL), SIG_DFL);
  });
}

}  // namespace
}  // namespace tessera::test
