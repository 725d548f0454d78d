// Performance counters. Page faults are the event of choice, since a test can make them exactly.
#include <map>
#include <numeric>

#include "os/counters.hpp"
#include "tests/runtime/barriers/refuse.hpp"
#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

using testing::_;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Optional;
using testing::SizeIs;

void take_faults(std::size_t count) {
  const os::Mapping pages(count * os::page_bytes, os::Access::read_write);
  os::advise(pages.range(), os::Advice::no_huge_pages);
  for (std::size_t i = 0; i < count; ++i) {
    static_cast<volatile char*>(pages.range().data())[i * os::page_bytes] = 1;
  }
}

/// The first event's count, by phase.
std::map<std::string_view, std::uint64_t> by_phase(const Statistics& statistics) {
  std::map<std::string_view, std::uint64_t> counts;
  for (const auto& each : statistics.counters) counts[each.phase] = each.counts.at(0).value.value();
  return counts;
}

class Counting : public testing::Test {
 protected:
  Counting() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

struct Encoding {
  const char* pmu;
  std::uint64_t remote;  ///< The event's number and unit mask, or zero if there is none.
};

TEST_F(Counting, EncodesTheDefaultSetForAForcedPmu) {
  for (const Encoding cpu : {Encoding{"skl", 0},
                             {"skx", 0x02D3},
                             {"hsw_ep", 0x04D3},
                             {"amd64_fam19h_zen3", 0x4043},
                             {"amd64_fam19h_zen4", 0x4043}}) {
    in_new_process([&] {
      ::setenv("LIBPFM_FORCE_PMU", cpu.pmu, 1);    // NOLINT(concurrency-mt-unsafe)
      ::setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);  // NOLINT(concurrency-mt-unsafe)
      std::vector<std::tuple<std::string, unsigned, std::uint64_t>> seen;
      for (const auto& [name, attributes] : os::encode_events("on+cycles+perf_raw::r00c0")) {
        if (attributes.size == 0) continue;
        EXPECT_TRUE(attributes.exclude_kernel && !attributes.exclude_user) << name;
        seen.emplace_back(name, attributes.type, attributes.config);
      }
      decltype(seen) expected{{"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
                              {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
                              {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
                              {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
                              {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
                              {"llc-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
                              {"dtlb-misses", PERF_TYPE_HW_CACHE,
                               PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16}};
      if (cpu.remote != 0) expected.emplace_back("remote-accesses", PERF_TYPE_RAW, cpu.remote);
      expected.emplace_back("perf_raw::r00c0", PERF_TYPE_RAW, 0xC0);
      EXPECT_EQ(seen, expected) << cpu.pmu;
    });
  }
}

TEST_F(Counting, DecodesAGroupAndScalesWhatWasMultiplexed) {
  const os::CounterGroup group{{}, {2, 0}};
  os::Tallies tallies;
  tallies.fill({.failures = 1});
  group.decode(std::vector<std::uint64_t>{2, 400, 100, 7}, tallies);  // Cut short.
  EXPECT_EQ(tallies[2].estimate(), std::nullopt);

  group.decode(std::vector<std::uint64_t>{2, 400, 100, 7, 1ULL << 60}, tallies);
  EXPECT_EQ(tallies[2].estimate(), 28U);
  EXPECT_EQ(tallies[0].estimate(), 1ULL << 62);
  EXPECT_TRUE(tallies[2].is_scaled());
  EXPECT_EQ(tallies[1].estimate(), std::nullopt);

  const os::Tally before = tallies[2];
  const auto since = [&](os::Tally now) {
    return std::pair((now - before).estimate(), (now - before).is_scaled());
  };
  EXPECT_THAT(since({17, 500, 200}), FieldsAre(10, false));
  EXPECT_THAT(since({17, 700, 300}), FieldsAre(15, true));
  EXPECT_THAT(since({7, 500, 100}), FieldsAre(std::nullopt, false)) << "it never ran";
  EXPECT_THAT(since(before), FieldsAre(0, false)) << "no time passed";
}

TEST_F(Counting, AScopeCountsItsOwnThreadFromItsStart) {
  take_faults(8000);
  const CounterScope scope("page-faults+task-clock");
  std::thread([] { take_faults(8000); }).join();
  take_faults(1000);
  const std::vector<Count> counts = scope.counts();
  EXPECT_THAT(counts, ElementsAre(FieldsAre("page-faults", Optional(Ge(1000U)), false),
                                  FieldsAre("task-clock", Optional(Ge(1000U)), false)));
  EXPECT_LT(counts[0].value, 8000U);
  EXPECT_THAT(CounterScope("off").counts(), IsEmpty());
}

TEST_F(Counting, RefusesBadNames) {
  const auto refuses = [](const std::string& names, std::string_view cause) {
    EXPECT_TRUE(throws_naming<OptionError>(cause, [&] { const CounterScope scope(names); }));
    EXPECT_TRUE(throws_naming<OptionError>(cause, [&] { const Heap heap({.counters = names}); }));
  };
  refuses("cycles+no_such_event", "cannot encode 'no_such_event'");
  for (const char* names : {"cycles+", "+", "a b", "a\"", "a,b"})
    refuses(names, "option counters cannot be");
  refuses("on+r1+r2+r3+r4+r5+r6+r7+r8+r9", "more than 16 events");
  EXPECT_EQ(Options::parse("counters=on+cycles:u=1").counters, "on+cycles:u=1");
}

TEST_F(Counting, WhatIsForbiddenIsUnavailableAndSaidOnce) {
  in_new_process([] {
    refuse_call(SCMP_SYS(perf_event_open), EACCES);
    const Folder folder;
    const Statistics statistics = run_heap("counters=on,log=" + folder / "gc.log", collecting(3));
    ASSERT_THAT(statistics.counters, SizeIs(Ge(2U)));
    for (const PhaseCounts& phase : statistics.counters) {
      EXPECT_THAT(phase.counts, testing::Each(FieldsAre(_, std::nullopt, false)));
    }
    const std::string log = text_of(folder / "gc.log");
    EXPECT_THAT(lines_with(log, "Unavailable"), ElementsAre(HasSubstr("seccomp forbids")));
    EXPECT_THAT(log, HasSubstr("Total for mutator: task-clock=unavailable "));
    EXPECT_THAT(to_prometheus(statistics), Not(HasSubstr("{")));
  });
}

TEST_F(Counting, AThreadThatCannotBeCountedSpoilsItsPhase) {
  in_new_process([] {
    Heap heap(Options::parse("heap=16M,counters=task-clock"));
    refuse_call(SCMP_SYS(perf_event_open), EMFILE);
    const Mutator m(heap);
    EXPECT_EQ(heap.statistics().counters.at(0).counts.at(0).value, std::nullopt);
  });
}

TEST_F(Counting, OffLoadsAndOpensNothing) {
  in_new_process([] {
    run_heap("", [](Heap& heap, Mutator& m) {
      m.collect();
      EXPECT_THAT(heap.statistics().counters, IsEmpty());
      EXPECT_THAT(text_of("/proc/self/maps"), Not(HasSubstr("libpfm")));
      for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
        EXPECT_NE(std::filesystem::read_symlink(open), "anon_inode:[perf_event]");
      }
    });
  });
}

TEST_F(Counting, AHelperCountsForThePhaseThatItHelps) {
  runtime::Ledger ledger("page-faults");
  runtime::WorkerPool pool("helper", 2, runtime::WorkerPool::Sizing::always_all);
  ledger.on_attach();
  {
    const runtime::Charge charge(ledger, "work");
    std::atomic<bool> helped{false};
    pool.run(2, [&](runtime::WorkerId worker) {
      take_faults(2000);
      helped = helped || worker != runtime::WorkerId{};
      EXPECT_TRUE(eventually([&] { return helped.load(); }));
    });
  }
  take_faults(1000);
  const auto accounts = ledger.accounts();
  ASSERT_THAT(accounts, ElementsAre(FieldsAre("mutator", _), FieldsAre("work", _)));
  EXPECT_GE(accounts[0].tallies[0].count, 1000U);
  // A ratio, since a sanitizer's shadow memory multiplies the faults.
  EXPECT_LT(2 * accounts[0].tallies[0].count, accounts[1].tallies[0].count);
  EXPECT_GE(accounts[1].tallies[0].count, 4000U);
}

TESSERA_COLLECTOR_SUITE(Attribution);

TEST_P(Attribution, MutatorsCountWhetherTheyHaveEndedOrNot) {
  Heap heap(options("counters=page-faults"));
  Mutator m(heap);
  take_faults(3000);
  std::thread([&] {
    take_faults(30'000);  // Not attached yet.
    const Heap::Enter entered(heap);
    take_faults(3000);
  }).join();
  m.collect();
  const std::uint64_t faults = by_phase(heap.statistics()).at("mutator");
  EXPECT_GE(faults, 6000U);
  EXPECT_LT(faults, 30'000U);
}

TEST_P(Attribution, PhasesAppearInTheStatisticsAndAddUpInTheLog) {
  const Folder folder;
  const Statistics statistics =
      run_heap("counters=perf::task-clock,collector=" + std::string(GetParam()) +
                   ",log=" + folder / "gc.log",
               [](Heap& /*heap*/, Mutator& m) {
                 const Local<Node> list(m, make_list(m, 1000));
                 shake(m);
                 m.collect(Collection::young);
               });
  const auto counts = by_phase(statistics);
  const std::string log = text_of(folder / "gc.log");
  const std::string phase = is_concurrent() ? "old mark" : "evacuate";
  EXPECT_GT(counts.at("pause"), 0U);
  EXPECT_GT(counts.at(is_concurrent() ? "young mark" : "compact"), 0U);
  const std::string label = " for " + phase + ": perf\\x3a\\x3atask-clock=";
  const std::vector<double> parts = numbers_after(log, "Counted" + label);
  EXPECT_THAT(numbers_after(log, "Total" + label), ElementsAre(counts.at(phase)));
  EXPECT_EQ(std::reduce(parts.begin(), parts.end()), counts.at(phase));
  EXPECT_THAT(log, Not(HasSubstr("Unavailable")));
  EXPECT_THAT(
      to_prometheus(statistics),
      ContainsRegex(
          "\ntessera_counted_events_total.phase=\"mutator\",event=\"perf::task-clock\". [1-9]"));
}

TEST_F(Counting, ARegionalCycleHasPhasesOfItsOwn) {
  const auto counts = by_phase(run_heap("counters=task-clock", [](Heap& heap, Mutator& m) {
    hold_cycle(heap, m, runtime::regional::Phase::marking);
    finish_cycle(heap, m);
  }));
  for (const char* phase : {"concurrent mark", "finish marking", "scrub and rebuild"}) {
    EXPECT_GT(counts.at(phase), 0U);
  }
}

}  // namespace
}  // namespace tessera::test
