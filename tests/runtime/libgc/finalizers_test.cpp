#include <gc/gc_disclaim.h>
#include <gc/gc_mark.h>
#include <gc/javaxfc.h>

#include <array>
#include <utility>

#include "tests/runtime/libgc/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_LIBGC_SUITE(Finalizers);

using Register = decltype(&GC_register_finalizer);
constexpr std::size_t pairs = Watched::many;
constexpr std::size_t most_pairs = pairs - Watched::few;

void add_one(void* /*object*/, void* counter) { ++*static_cast<std::size_t*>(counter); }

void** finalizable(Register with, std::size_t& counter) {
  auto** const object = static_cast<void**>(GC_malloc(16));
  with(object, add_one, &counter, nullptr, nullptr);
  return object;
}

/// Makes pairs in which one points at the other, and returns how many of each one collection
/// finalizes. A second must finalize the rest.
std::pair<std::size_t, std::size_t> first_round(Register outer, Register inner) {
  auto& counts = *new std::pair<std::size_t, std::size_t>;
  apart([&] {
    for (std::size_t i = 0; i < pairs; ++i)
      *finalizable(outer, counts.first) = finalizable(inner, counts.second);
  });
  GC_gcollect();
  const auto first = counts;
  GC_gcollect();
  EXPECT_GT(std::min(counts.first, counts.second), most_pairs);
  return first;
}

TEST_P(Finalizers, EachOrderHoldsBackWhatItShould) {
  run("", [] {
    EXPECT_EQ(first_round(GC_register_finalizer, GC_register_finalizer).second, 0U);
    EXPECT_EQ(first_round(GC_register_finalizer_ignore_self, GC_register_finalizer_no_order).second,
              0U);
    EXPECT_GT(first_round(GC_register_finalizer_no_order, GC_register_finalizer).second,
              most_pairs);
    EXPECT_EQ(first_round(GC_register_finalizer_no_order, GC_register_finalizer_unreachable).second,
              0U);

    static std::size_t ordered = 0;
    static std::size_t ignoring = 0;
    apart([] {
      for (std::size_t i = 0; i < pairs; ++i) {
        for (void** const object : {finalizable(GC_register_finalizer, ordered),
                                    finalizable(GC_register_finalizer_ignore_self, ignoring)})
          *object = object;
      }
    });
    GC_gcollect();
    EXPECT_EQ(ordered, 0U);
    EXPECT_GT(ignoring, most_pairs);
    GC_finalize_all();
    EXPECT_EQ(ordered + ignoring, 2 * pairs);
  });
}

TEST_P(Finalizers, TheyRunUnaskedEvenForObjectsThatHadGrownOld) {
  run("young=256K", [] {
    static std::size_t count = 0;
    static std::array<void*, pairs> held;
    apart([] {
      for (void*& object : held) object = finalizable(GC_register_finalizer, count);
    });
    churn();
    EXPECT_EQ(count, 0U);
    held.fill(nullptr);
    for (int i = 0; i < 1000 && count <= most_pairs; ++i) churn(1);
    EXPECT_GT(count, most_pairs);
  });
}

TEST_P(Finalizers, OnDemandTheyWaitWithTheirObjectsAndDataWhole) {
  run(busy, [] {
    static std::size_t notices = 0;
    static std::size_t whole = 0;
    GC_set_finalize_on_demand(1);
    GC_set_finalizer_notifier([] { ++notices; });
    apart([] {
      const auto check = [](void* object, void* data) {
        whole += std::string(*static_cast<char**>(object)) + static_cast<char*>(data) == "fielddata"
                     ? 1U
                     : 0U;
      };
      for (std::size_t i = 0; i < pairs; ++i) {
        auto** const object = static_cast<char**>(GC_malloc(8));
        *object = GC_strdup("field");
        GC_register_finalizer_no_order(object, check, GC_strdup("data"), nullptr, nullptr);
      }
    });
    GC_gcollect();
    churn(8);
    EXPECT_TRUE(notices != 0 && whole == 0 && GC_should_invoke_finalizers());
    const auto ran = static_cast<std::size_t>(GC_invoke_finalizers());
    EXPECT_GT(ran, most_pairs);
    EXPECT_EQ(whole, ran);
  });
}

TEST_P(Finalizers, ShortLinksGoBeforeThemAndLongLinksAfter) {
  run("", [] {
    GC_set_finalize_on_demand(1);
    std::size_t count = 0;
    Watched long_links;
    std::vector<void*> short_links(pairs, &count);
    apart([&] {
      void* first = nullptr;
      for (void*& link : short_links) {
        void* const object = long_links.add(finalizable(GC_register_finalizer, count));
        EXPECT_EQ(GC_general_register_disappearing_link(&first, object), GC_SUCCESS);
        EXPECT_EQ(GC_general_register_disappearing_link(&first, object), GC_DUPLICATE);
        EXPECT_EQ(GC_move_disappearing_link(&first, &link), GC_SUCCESS);
      }
      EXPECT_EQ(GC_move_disappearing_link(&first, &first), GC_NOT_FOUND);
    });
    EXPECT_EQ(GC_unregister_disappearing_link(short_links.data()), 1);
    GC_gcollect();
    EXPECT_GT(static_cast<std::size_t>(std::count(short_links.begin(), short_links.end(), nullptr)),
              most_pairs);
    EXPECT_NE(short_links.front(), nullptr);
    EXPECT_EQ(long_links.dead(), 0U);
    apart([] { GC_invoke_finalizers(); });
    GC_gcollect();
    EXPECT_GT(long_links.dead(), most_pairs);
  });
}

TEST_P(Finalizers, AnObjectThatWasFinalizedIsNotShownToItsMarkProcedure) {
  run(busy, [] {
    static std::size_t late_calls = 0;
    const GC_mark_proc mark = [](GC_word* object, GC_ms_entry* top, GC_ms_entry* /*limit*/,
                                 GC_word /*argument*/) {
      late_calls += std::exchange(*object, 0);
      return top;
    };
    const unsigned kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark), 0), 0, 1);
    churn();
    apart([&] {
      const auto finalize = [](void* object, void* /*data*/) {
        *static_cast<GC_word*>(object) = 1;
      };
      for (std::size_t i = 0; i < pairs; ++i)
        GC_register_finalizer(GC_generic_malloc(8, static_cast<int>(kind)), finalize, nullptr,
                              nullptr, nullptr);
    });
    churn();
    EXPECT_LT(late_calls, Watched::few);
  });
}

TEST_P(Finalizers, ALinkGoesWithTheObjectThatHeldIt) {
  run("", [] {
    for (const std::size_t bytes : {8U, 100'000U}) {
      auto** const holder = static_cast<void**>(GC_malloc_atomic(bytes));
      EXPECT_EQ(GC_general_register_disappearing_link(holder, GC_malloc(8)), GC_SUCCESS);
      GC_free(holder);
      EXPECT_EQ(GC_unregister_disappearing_link(holder), 0);
    }
  });
}

TEST_P(Finalizers, AToggleIsAsStrongAsItsFunctionSays) {
  run("", [] {
    static GC_ToggleRefStatus status = GC_TOGGLE_REF_STRONG;
    GC_set_toggleref_func([](void* /*object*/) { return status; });
    Watched watched;
    apart([&] {
      for (std::size_t i = 0; i < pairs; ++i) GC_toggleref_add(watched.add(GC_malloc(8)), 0);
    });
    GC_gcollect();
    EXPECT_EQ(watched.dead(), 0U);
    status = GC_TOGGLE_REF_WEAK;
    GC_gcollect();
    EXPECT_GT(watched.dead(), most_pairs);
  });
}

TEST_P(Finalizers, AFinalizedObjectIsDisclaimedOnce) {
  run(busy, [] {
    static std::size_t count = 0;
    static const GC_finalizer_closure closure{add_one, &count};
    GC_init_finalized_malloc();
    apart([] {
      for (std::size_t i = 0; i < pairs; ++i) EXPECT_NE(GC_finalized_malloc(24, &closure), nullptr);
    });
    churn();
    GC_gcollect();
    EXPECT_TRUE(count > most_pairs && count <= pairs) << count;
  });
}

}  // namespace
}  // namespace tessera::test
