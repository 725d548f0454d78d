// TESSERA_BARRIERS in C.
#include <gmock/gmock.h>

#include "runtime/telemetry/paths.hpp"
#include "tests/runtime/api/barriers/c_set.h"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

struct BothWays {
  const char* name;
  const CSet& c;
  barriers::Build cpp;
};

const std::array<BothWays, 6> sets{{{"all", c_all, detail::barrier_set::all},
                                    {"store", c_store, detail::barrier_set::store},
                                    {"card", c_card, detail::barrier_set::card},
                                    {"satb", c_satb, detail::barrier_set::satb},
                                    {"load", c_load, detail::barrier_set::load},
                                    {"none", c_none, detail::barrier_set::none}}};

std::string verdict_of_c(bool has_run) {
  if (has_run) return "runs";
  EXPECT_EQ(tessera_last_error(), TESSERA_BAD_OPTION);
  return tessera_last_message();
}

TEST(BarriersInC, AHeapRefusesWhatItWouldInCpp) {
  std::size_t refusals = 0;
  for (const char* text : {"heap=16M,collector=concurrent", "heap=16M,collector=regional",
                           "heap=16M,collector=parallel", "heap=16M,collector=none",
                           "heap=16M,collector=parallel,preempt=1ms"}) {
    Heap shared(Options::parse(text));
    for (const BothWays& set : sets) {
      SCOPED_TRACE(std::string(set.name) + " with " + text);
      std::string expected = "runs";
      try {
        const Heap heap(Options::parse(text), set.cpp);
      } catch (const OptionError& error) {
        expected = error.what();
        ++refusals;
      }
      tessera_heap* const own = set.c.heap_new(text);
      EXPECT_EQ(verdict_of_c(own != nullptr), expected);
      tessera_heap_free(own);
      for (const auto enter : {set.c.enter_once, set.c.enter}) {
        tessera_scope scope;
        const bool has_entered =
            enter(reinterpret_cast<tessera_heap*>(&shared), &scope) == TESSERA_OK;
        EXPECT_EQ(verdict_of_c(has_entered), expected);
        if (has_entered) tessera_leave(scope);
      }
    }
  }
  EXPECT_EQ(refusals, 5 + 4 + 3 + 0 + 4);
}

/// Copies a young reference to an old slot, and returns how often that took each path.
auto paths_of(const CSet& code, const char* barrier) {
  Heap heap(Options::parse(std::string("heap=16M,collector=parallel,stacks=precise,") + barrier));
  Mutator m(heap);
  const Local<Node> old(m, make_list(m, 1));
  m.collect();
  const Local<Node> young(m, make_list(m, 2));
  const runtime::PathCounts before = runtime::paths_so_far();
  code.copy(tessera_current(), reinterpret_cast<tessera_slot*>(&young->next),
            reinterpret_cast<tessera_slot*>(&old->next));
  EXPECT_TRUE(old->next == young->next);
  return [before, after = runtime::paths_so_far()](barriers::Path path) {
    return after.at(static_cast<std::size_t>(path)) - before.at(static_cast<std::size_t>(path));
  };
}

TEST(BarriersInC, EachSetTakesThePathsOfItsOwnBarriers) {
  using enum barriers::Path;
  for (const BothWays& set : sets) {
    SCOPED_TRACE(set.name);
    const auto idle = paths_of(set.c, "barrier=scan");
    EXPECT_EQ(idle(load_fast), set.cpp.load);
    EXPECT_EQ(idle(store_medium), set.cpp.card || set.cpp.snapshot);
    EXPECT_EQ(idle(card_mark), set.cpp.card);
    EXPECT_EQ(idle(poll_fast), 1);
    EXPECT_EQ(idle(load_slow) + idle(store_fast) + idle(store_slow) + idle(poll_slow), 0);
    EXPECT_EQ(paths_of(set.c, "barrier=scan-marking")(store_slow), set.cpp.snapshot);
  }
}

}  // namespace
}  // namespace tessera::test
